// What limiters and semaphores have in common: each serves many runs, and may be busy for ever.
import { makeContinueAsNewFunc, workflowInfo } from "@temporalio/workflow";

/** Well short of Temporal's 2,000 updates, and few enough to replay quickly. */
const TURNS_IN_A_RUN = 300;

export const isDueToContinue = (turns: number): boolean =>
  turns >= TURNS_IN_A_RUN || workflowInfo().targetWorkerDeploymentVersionChanged;

/** Continues as new, in such a way that the bundle which started the workflow is not kept alive by it. */
export function continueOnCurrentVersion(...args: unknown[]): Promise<never> {
  const isVersioned = Boolean(workflowInfo().currentDeploymentVersion?.deploymentName);
  return makeContinueAsNewFunc({ initialVersioningBehavior: isVersioned ? "AUTO_UPGRADE" : undefined })(...args);
}
