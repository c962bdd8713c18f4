// Relies on: the protected `handleActivation`, `activityPoll$` and `connection` of @temporalio/worker's `Worker`, and on the
// id that Temporal's core gives a query.
//
// A query that has waited for a worker may come with a history that has since grown, by events whose workflow task has not
// ended. The core runs the workflow over those too, and keeps it. If that task then comes to this worker, it brings only the
// events that came later still, so the workflow takes in two turns what its history shows as one. Its commands can depend on
// that, and every replay would then fail. So when a query has made the core replay, this worker asks the server whether a
// task is pending. If one is, it fails the next task that it gets, and Temporal offers that again with the whole history.
import proto from "@temporalio/proto";
import { Worker } from "@temporalio/worker";
import { startTimes } from "./temporal-start-times.js";

type Handle = Worker["handleActivation"];
type Polls = ReturnType<Worker["activityPoll$"]>;
type Subscriber = { next(polled: unknown): void; error(error: unknown): void; complete(): void };

const Completion = proto.coresdk.workflow_completion.WorkflowActivationCompletion;

/** The id of a query that comes in a task of its own. */
const DIRECT_QUERY = "legacy_query";

const AHEAD = "a query has run this workflow ahead of its last task, so this task is tried again from the history";

export class WorkerForLateTasks extends Worker {
  /** The cached workflows whose latest events were replayed, and those that a query may have run ahead. */
  private readonly standing = new WeakMap<object, "replayed" | "ahead">();

  /** Notes when each activity was started, which tells a task that a stalled link has delivered late. */
  protected override activityPoll$(): Polls {
    const polls = super.activityPoll$();
    const Observable = polls.constructor as new (subscribe: (to: Subscriber) => unknown) => Polls;
    return new Observable((to) =>
      polls.subscribe({
        next(polled) {
          const { taskToken, start } = polled.task;
          if (start?.startedTime) startTimes.set(taskToken, Number(start.startedTime.seconds) * 1_000);
          to.next(polled);
        },
        error: (error) => to.error(error),
        complete: () => to.complete(),
      }),
    );
  }

  protected override async handleActivation(...[workflow, task]: Parameters<Handle>): ReturnType<Handle> {
    const { runId, jobs, isReplaying } = task.activation;
    const hasEvents = jobs.some((job) => !job.queryWorkflow && !job.removeFromCache);
    if (workflow !== undefined) {
      const standing = this.standing.get(workflow);
      if (standing === "ahead" && hasEvents) {
        const completion = Completion.encodeDelimited({ runId, failed: { failure: { message: AHEAD } } }).finish();
        return { state: workflow, output: { close: false, completion } };
      }
      if (standing === "replayed" && jobs.some((job) => job.queryWorkflow?.queryId === DIRECT_QUERY)) {
        if (await this.mayHaveTask(workflow.info.workflowId, runId)) this.standing.set(workflow, "ahead");
        else this.standing.delete(workflow);
      }
    }
    const handled = await super.handleActivation(workflow, task);
    if (hasEvents && handled.state !== undefined) {
      if (isReplaying) this.standing.set(handled.state, "replayed");
      else this.standing.delete(handled.state);
    }
    return handled;
  }

  private async mayHaveTask(workflowId: string, runId: string): Promise<boolean> {
    const request = { namespace: this.options.namespace, execution: { workflowId, runId } };
    const described = await this.connection?.workflowService.describeWorkflowExecution(request).catch(() => undefined);
    return described === undefined || Boolean(described.pendingWorkflowTask);
  }
}
