import type { RunStatus, TaskFailure } from "../contracts/envelope.js";
import { defined } from "../contracts/json.js";
import { normalizeStatus } from "../contracts/normalize-envelope.js";
import { isOpenStatus } from "../contracts/run-status.js";
import { wire } from "../contracts/wire.js";
import { decodePayloads } from "../internals/temporal-history.js";
import { checkArgument, checkChoice, checkId, checkKeys } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { EnvelopeReader } from "./envelope-reader.js";
import { findRoots, type IndexedRoot } from "./find-roots.js";
import { inGroups } from "./in-groups.js";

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
  /** For a stalled run, why: `no_worker` or `task_failing`. */
  status_detail?: string;
  task_failure?: TaskFailure;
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

type ListedStatus = Pick<RunSummary, "status" | "status_detail" | "task_failure" | "last_status">;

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

const MAX_RUNS = 1000;
const PAGE_SIZE = 100;

export async function list(context: ClientContext, options: ListOptions = {}): Promise<RunList> {
  checkKeys("the list's options", options, ["workflow", "status", "limit", "cursor"]);
  const { workflow, status, limit = 50 } = options;
  if (workflow !== undefined) checkId("a workflow's id", workflow);
  if (status !== undefined) checkChoice("the status", status, Object.keys(executionsOf));
  checkArgument(
    "the limit",
    limit,
    `from 1 to ${MAX_RUNS}`,
    Number.isInteger(limit) && limit >= 1 && limit <= MAX_RUNS,
  );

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
    const found = await inGroups(page.roots, async (root) =>
      summary(context, root, await statusOf(reader, root, status)),
    );
    runs.push(...found.filter((run) => status === undefined || run.status === status || run.last_status === status));
    cursor = page.cursor;
  } while (cursor !== undefined && runs.length < limit);
  return defined({ runs, cursor });
}

async function summary({ temporal }: ClientContext, root: IndexedRoot, now: ListedStatus): Promise<RunSummary> {
  const { runId, workflowId, firstStartedAt, endedAt } = root;
  // A client that lacks the run's key can still list it.
  const [first] = firstStartedAt ? await decodePayloads(temporal, { payloads: [firstStartedAt] }).catch(() => []) : [];
  const startedAt = typeof first === "string" ? first : root.startedAt;
  return defined({ run_id: runId, workflow_id: workflowId, ...now, started_at: startedAt, ended_at: endedAt });
}

/** Temporal's own state decides whether a run has closed: a terminated one keeps the attribute that it last wrote. */
async function statusOf(reader: EnvelopeReader, root: IndexedRoot, wanted?: RunStatus): Promise<ListedStatus> {
  const recorded = root.recorded === undefined ? undefined : normalizeStatus(root.recorded);
  if (root.closedAs === "failed") {
    const own = recorded ?? (await reader.read(root))?.status;
    return { status: own === "budget_exceeded" ? own : "failed" };
  }
  if (root.closedAs !== undefined) return { status: root.closedAs };

  const stalled = { status: "stalled", last_status: recorded } as const;
  const failure = await reader.taskFailure(root);
  if (failure !== undefined) return { ...stalled, status_detail: "task_failing", task_failure: failure };
  if (await reader.lacksWorker(root)) return { ...stalled, status_detail: "no_worker" };
  // A parked run has no task that could fail, so only a query shows that its worker can no longer replay it.
  if (recorded && isOpenStatus(recorded) && wanted !== "stalled") return { status: recorded };
  const envelope = await reader.read(root);
  if (envelope?.status !== "stalled") return { status: envelope?.status ?? "running" };
  return { ...stalled, status_detail: envelope.status_detail, task_failure: envelope.metadata.task_failure };
}
