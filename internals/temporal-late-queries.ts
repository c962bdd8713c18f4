// Relies on: the protected `handleActivation` and `connection` of @temporalio/worker's `Worker`, and on the history's length
// and the query id that Temporal's core gives an activation.
//
// A query that has waited for a worker may come with a history that has since grown, by events whose workflow task has not
// completed. The core runs the workflow over those too, and keeps it. If that task then comes to this worker, it brings only
// the events that came later still, so the workflow takes in two turns what its history shows as one. Its commands can depend
// on that, and every replay would then fail.
//
// So when a query has made the core replay, this worker asks the server which task was completed last. If the workflow stands
// anywhere else, the worker gives it no more events. It fails the task that brings them, and Temporal offers that again with
// the whole history. That cannot go on for long, since the server sends no query by itself while a task is pending.
// If it is a second late query that brings the events, that fails instead, and Perdure's client asks again.
import proto from "@temporalio/proto";
import type { Worker } from "@temporalio/worker";
import { WorkerWithStartTimes } from "./temporal-activity-polls.js";
import { RAN_AHEAD } from "./temporal-messages.js";

type Handle = Worker["handleActivation"];

const Completion = proto.coresdk.workflow_completion.WorkflowActivationCompletion;

/** The id of a query that comes in a task of its own. */
const DIRECT_QUERY = "legacy_query";

/** The server counts a page in batches of events, and a completed task is in one batch with all its commands. */
const PAGE_SIZE = 10;

/** With this cause, a failed task reads as one that is done again from the start of history, and not as a fault. */
const { WORKFLOW_TASK_FAILED_CAUSE_RESET_STICKY_TASK_QUEUE: forceCause } =
  proto.temporal.api.enums.v1.WorkflowTaskFailedCause;

export class WorkerForLateQueries extends WorkerWithStartTimes {
  /** For a cached workflow whose latest events were replayed, the length of its history at those events. */
  private readonly replayedTo = new WeakMap<object, number>();
  private readonly ahead = new WeakSet<object>();

  protected override async handleActivation(...[workflow, task]: Parameters<Handle>): ReturnType<Handle> {
    const { runId, jobs, isReplaying, historyLength } = task.activation;
    const hasEvents = jobs.some((job) => !job.queryWorkflow && !job.removeFromCache);
    if (workflow !== undefined) {
      if (hasEvents && this.ahead.has(workflow)) {
        const failed = { failure: { message: RAN_AHEAD }, forceCause };
        const completion = Completion.encodeDelimited({ runId, failed }).finish();
        return { state: workflow, output: { close: false, completion } };
      }
      const replayedTo = this.replayedTo.get(workflow);
      this.replayedTo.delete(workflow);
      if (replayedTo !== undefined && jobs.some((job) => job.queryWorkflow?.queryId === DIRECT_QUERY)) {
        // A task may bring the workflow nothing, so the core can be further on than the workflow's latest events.
        const start = await this.startOfLastCompletedTask(workflow.info.workflowId, runId);
        if (start === undefined || start < replayedTo || start > historyLength) this.ahead.add(workflow);
      }
    }
    const handled = await super.handleActivation(workflow, task);
    if (hasEvents && isReplaying && handled.state !== undefined) this.replayedTo.set(handled.state, historyLength);
    return handled;
  }

  /** Returns the id of that event, or `undefined` if the server does not answer, or many events have followed. */
  private async startOfLastCompletedTask(workflowId: string, runId: string): Promise<number | undefined> {
    const request = { namespace: this.options.namespace, execution: { workflowId, runId }, maximumPageSize: PAGE_SIZE };
    const page = await this.connection?.workflowService
      .getWorkflowExecutionHistoryReverse(request)
      .catch(() => undefined);
    const [completed] =
      page?.history?.events?.flatMap((event) => event.workflowTaskCompletedEventAttributes ?? []) ?? [];
    return completed && Number(completed.startedEventId);
  }
}
