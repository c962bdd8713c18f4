// Relies on: the protected `handleActivation` and `activityPoll$` of @temporalio/worker's `Worker`, and on the history's
// length and size, and the query id, that Temporal's core gives an activation.
//
// A query that has waited for a worker may come with a history that has since grown, by events that no workflow task has
// taken yet. The core runs the workflow over those too, and keeps it. The next task then brings only the events that came
// later still, so the workflow takes in two turns what its history shows as one. Its commands can depend on that, and every
// replay would then fail. This worker fails that one task instead, and Temporal offers it again with the whole history.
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

/** How far a cached workflow has come. */
interface Reached {
  length: number;
  /** The size of its history, which the core learns only as a task starts. */
  size: string;
  /** It has taken events since that task started. */
  isPastTask: boolean;
  /** It has answered a query there, and stayed there. */
  isAhead: boolean;
}

export class WorkerForLateTasks extends Worker {
  private readonly reached = new WeakMap<object, Reached>();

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
    const { runId, jobs, isReplaying, historyLength: length, historySizeBytes } = task.activation;
    const before = workflow && this.reached.get(workflow);
    if (before?.isAhead && jobs.some((job) => !job.queryWorkflow && !job.removeFromCache)) {
      const completion = Completion.encodeDelimited({ runId, failed: { failure: { message: AHEAD } } }).finish();
      return { state: workflow, output: { close: false, completion } };
    }
    const size = String(historySizeBytes);
    const isPastTask = isReplaying && before?.size === size && (before.isPastTask || length > before.length);
    const isQueried = jobs.some((job) => job.queryWorkflow?.queryId === DIRECT_QUERY);
    const isAhead = before !== undefined && (before.isAhead || (before.isPastTask && isQueried));
    const handled = await super.handleActivation(workflow, task);
    if (handled.state !== undefined) this.reached.set(handled.state, { length, size, isPastTask, isAhead });
    return handled;
  }
}
