import type { RunStatus } from "../contracts/envelope.js";
import { RunError } from "../contracts/errors.js";
import { defined } from "../contracts/json.js";
import { normalizeStatus } from "../contracts/normalize-envelope.js";
import { isOpenStatus } from "../contracts/run-status.js";
import { describeValue, listChoices } from "../contracts/text.js";
import { wire } from "../contracts/wire.js";
import type { ClientContext } from "./context.js";
import { checkId } from "./describe-run.js";
import { EnvelopeReader } from "./envelope-reader.js";
import { findRoots, type IndexedRoot } from "./find-roots.js";

export interface ListOptions {
  /** Only the runs of this workflow. */
  workflow?: string;
  /** Only the runs with this status. A stalled run is also found by its `last_status`. */
  status?: RunStatus;
  /** From 1 to 1,000. Default: 50. */
  limit?: number;
  /** The `cursor` of the previous page. */
  cursor?: string;
}

export interface RunSummary {
  run_id: string;
  workflow_id: string;
  status: RunStatus;
  /** For a stalled run, its status when a worker last served it. */
  last_status?: RunStatus;
  started_at: string;
  ended_at?: string;
}

export interface RunList {
  /** Open runs first, then the latest to end. */
  runs: RunSummary[];
  /** Present when there may be more. */
  cursor?: string;
}

type ListedStatus = Pick<RunSummary, "status" | "last_status">;

/** The statuses that Perdure's runs take, each with the states of a Temporal workflow that it implies. */
const executionsOf: Partial<Record<RunStatus, string[]>> = {
  running: ["Running"],
  approval_required: ["Running"],
  cancelling: ["Running"],
  stalled: ["Running"],
  succeeded: ["Completed"],
  failed: ["Failed"],
  budget_exceeded: ["Failed"],
  cancelled: ["Canceled"],
  interrupted: ["Terminated", "TimedOut"],
};

const listedStatuses = Object.keys(executionsOf);

const MAX_RUNS = 1000;
const PAGE_SIZE = 100;

export async function list(context: ClientContext, options: ListOptions = {}): Promise<RunList> {
  const { workflow, status, limit = 50 } = checked(options);
  const where = status === undefined ? [] : [`ExecutionStatus IN ('${executionsOf[status]?.join("', '")}')`];
  const narrowed = status === "approval_required" || status === "cancelling" || status === "budget_exceeded";
  const whereIndexed = narrowed ? [`${wire.statusAttribute} = '${status}'`] : [];

  // A workflow that is not a Perdure run, or one that retention has just removed, must not fail the list.
  const reader = new EnvelopeReader(context, () => true);
  const runs: RunSummary[] = [];
  let { cursor } = options;
  do {
    const pageSize = Math.min(limit - runs.length, PAGE_SIZE);
    const page = await findRoots(context, { workflow, where, whereIndexed, pageSize, cursor });
    const found = await Promise.all(page.roots.map(async (root) => summary(root, await statusOf(reader, root))));
    runs.push(...found.filter((run) => status === undefined || run.status === status || run.last_status === status));
    cursor = page.cursor;
  } while (cursor !== undefined && runs.length < limit);
  return defined({ runs, cursor });
}

function checked(options: ListOptions): ListOptions {
  const { workflow, status, limit } = options;
  if (workflow !== undefined) checkId("a workflow's id", workflow);
  if (status !== undefined && !listedStatuses.includes(status)) {
    const choices = listChoices(listedStatuses);
    throw new RunError("input_invalid", `the status must be one of ${choices}, not ${describeValue(status)}`);
  }
  if (limit !== undefined && !(Number.isInteger(limit) && limit >= 1 && limit <= MAX_RUNS)) {
    throw new RunError("input_invalid", `the limit must be from 1 to ${MAX_RUNS}, not ${describeValue(limit)}`);
  }
  return options;
}

function summary({ runId, workflowId, startedAt, endedAt }: IndexedRoot, now: ListedStatus): RunSummary {
  return defined({ run_id: runId, workflow_id: workflowId, ...now, started_at: startedAt, ended_at: endedAt });
}

/** Temporal's own state decides whether a run has closed: a terminated one keeps the attribute that it last wrote. */
async function statusOf(reader: EnvelopeReader, root: IndexedRoot): Promise<ListedStatus> {
  const recorded = root.recorded === undefined ? undefined : normalizeStatus(root.recorded);
  switch (root.execution) {
    case "completed":
      return { status: "succeeded" };
    case "cancelled":
      return { status: "cancelled" };
    case "terminated":
    case "timed_out":
      return { status: "interrupted" };
    case "failed":
      return {
        status: (recorded ?? (await reader.read(root))?.status) === "budget_exceeded" ? "budget_exceeded" : "failed",
      };
    case "open": {
      if (await reader.lacksWorker(root)) return { status: "stalled", last_status: recorded };
      return {
        status: recorded && isOpenStatus(recorded) ? recorded : ((await reader.read(root))?.status ?? "running"),
      };
    }
  }
}
