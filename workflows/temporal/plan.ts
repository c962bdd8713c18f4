import type { Environment } from "../../contracts/environment.js";
import type { Json } from "../../contracts/json.js";
import type { PlanArgs, PlanResult } from "../../contracts/upgrade.js";
import type { Workflow } from "../../definition/workflow.js";
import type { PackedPosition } from "../checkpoints/position.js";
import type { Run } from "../children/protocol.js";
import { rootContext } from "../context.js";
import { RootExecution } from "../execution/root-execution.js";
import { isLaunch } from "../graphs/launch.js";
import { launchedInput } from "../graphs/run-launched.js";
import { runPlan } from "../upgrade/run-plan.js";
import { Value } from "../value.js";
import type { TemporalHost } from "./host.js";
import { listen } from "./listen.js";

interface Bundle {
  environment: Environment;
  definitionOf(run: Run): Workflow | undefined;
  known: string[];
}

/** Plans a run on the version that is current, which only a workflow on that version can do. */
export function planWorkflow(host: TemporalHost, args: PlanArgs, bundle: Bundle): Promise<PlanResult> {
  const { journal, input, position } = args;
  const run: Run = { ...(args.run as Run), environment: bundle.environment, plan: { journal } };
  const root = new RootExecution(host, run, bundle.definitionOf(run));
  host.run = run;
  listen(root, host);
  const given: unknown = input;
  const launched = isLaunch(given) && "input" in given.start ? given.start.input : undefined;
  return host.scopes.shielded(() =>
    runPlan(root, {
      input: () => (launched ? launchedInput(rootContext(root), launched) : Value.ofInput(input as Json)),
      options: undefined,
      known: bundle.known,
      position: position as PackedPosition | undefined,
      upgraded: run.follows !== undefined,
    }),
  );
}
