import type { RunStatus, TaskFailure } from "../contracts/envelope.js";
import { defined } from "../contracts/json.js";
import { normalizeStatus } from "../contracts/normalize-envelope.js";
import { anything, checkOptions, rule } from "../contracts/rules.js";
import { isOpenStatus, type ListedDetail } from "../contracts/run-status.js";
import { type Tags, tagFilterRule } from "../contracts/tags.js";
import { internalWire, wire } from "../contracts/wire.js";
import { checkArgument, checkChoice, checkId } from "./check-arguments.js";
import type { ClientContext } from "./context.js";
import { EnvelopeReader } from "./envelope-reader.js";
import { findRoots, type IndexedRoot, readMemo } from "./find-roots.js";
import { inGroups } from "./in-groups.js";
import type { RetryRequest } from "./retry/earlier-retries.js";

export interface RunFilter {
  /** Only the runs of this workflow. */
  workflow?: string;
  /** Only the runs with this status, or those that are paused. A stalled run is also found by its `last_status`. */
  status?: RunStatus | "paused";
  /** Only the runs that have all these tags. */
  tags?: Tags;
  /** Only the runs that started at this time or later. */
  since?: Date;
}

export interface ListOptions extends RunFilter {
  /** From 1 to 1,000. Default: 50. */
  limit?: number;
  /** The `cursor` of the previous page. */
  cursor?: string;
}

export interface RunSummary {
  run_id: string;
  workflow_id: string;
  status: RunStatus;
  /** `paused` or `compensation_failed`; or for a stalled run, why: `no_worker` or `task_failing`. */
  status_detail?: string;
  task_failure?: TaskFailure;
  /** For a stalled run, its status when a worker last served it. */
  last_status?: RunStatus;
  tags?: Tags;
  /** For a retry, the run that it went on from. */
  retry_of?: string;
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
const executionsOf: Partial<Record<RunStatus | "paused", string[]>> = {
  queued: ["Running"],
  running: ["Running"],
  approval_required: ["Running"],
  paused: ["Running"],
  cancelling: ["Running"],
  stalled: ["Running"],
  succeeded: ["Completed"],
  skipped: ["Completed"],
  failed: ["Failed"],
  budget_exceeded: ["Failed"],
  cancelled: ["Canceled"],
  interrupted: ["Terminated", "TimedOut"],
};

/** The statuses by which runs can be listed. */
export const LISTED_STATUSES: readonly string[] = Object.keys(executionsOf);

const MAX_RUNS = 1000;
const PAGE_SIZE = 100;

/** The statuses that a run always writes to its search attribute, and that Temporal's own state does not tell. */
const indexedStatuses: unknown[] = ["queued", "approval_required", "cancelling", "skipped", "budget_exceeded"];

const rules = {
  workflow: anything,
  status: anything,
  limit: anything,
  cursor: anything,
  tags: tagFilterRule,
  since: rule("a valid Date", (value) => value instanceof Date && !Number.isNaN(value.getTime())),
};

/** With `only`, the other runs are not read at all. */
export async function list(
  context: ClientContext,
  options: ListOptions = {},
  only?: "open" | "closed",
): Promise<RunList> {
  checkOptions("the list's options", options, rules);
  const { workflow, status, tags, since, limit = 50 } = options;
  if (workflow !== undefined) checkId("a workflow's id", workflow);
  if (status !== undefined) checkChoice("the status", status, LISTED_STATUSES);
  checkArgument(
    "the limit",
    limit,
    `from 1 to ${MAX_RUNS}`,
    Number.isInteger(limit) && limit >= 1 && limit <= MAX_RUNS,
  );

  const where = [
    ...(status === undefined ? [] : [`ExecutionStatus IN ('${executionsOf[status]?.join("', '")}')`]),
    ...(only === undefined ? [] : [`ExecutionStatus ${only === "open" ? "=" : "!="} 'Running'`]),
    // The index has the start of a run's latest history, which is no earlier than the run's own.
    ...(since === undefined ? [] : [`StartTime >= '${since.toISOString()}'`]),
  ];
  const whereIndexed = indexedStatuses.includes(status) ? [`${wire.statusAttribute} = '${status}'`] : [];

  // A workflow that is not a Perdure run, or one that retention has just removed, must not fail the list.
  const reader = new EnvelopeReader(context, () => true);
  const runs: RunSummary[] = [];
  let { cursor } = options;
  do {
    const pageSize = Math.min(limit - runs.length, PAGE_SIZE);
    const page = await findRoots(context, { workflow, tags, where, whereIndexed, pageSize, cursor });
    const found = await inGroups(page.roots, (root) => summaryIfWanted(context, reader, root, options));
    runs.push(...found.filter((run) => run !== undefined));
    cursor = page.cursor;
  } while (cursor !== undefined && runs.length < limit);
  return defined({ runs, cursor });
}

async function summaryIfWanted(
  context: ClientContext,
  reader: EnvelopeReader,
  root: IndexedRoot,
  { status, since }: RunFilter,
): Promise<RunSummary | undefined> {
  // A client that lacks the run's key can still list it.
  const memo = <T>(name: string): Promise<T | undefined> => readMemo<T>(context, root, name).catch(() => undefined);
  const startedAt = (await memo<string>(internalWire.startedMemo)) ?? root.startedAt;
  const noted = await memo<ListedDetail | "">(internalWire.detailMemo);
  // A terminated run keeps the memo that it last wrote.
  const detail = noted === "" || (noted === "paused" && root.closedAs !== undefined) ? undefined : noted;
  if ((since !== undefined && new Date(startedAt) < since) || (status === "paused" && detail !== status)) return;

  const now = await statusOf(reader, root, status);
  if (status !== undefined && ![now.status, now.last_status, detail].includes(status)) return;
  return defined({
    run_id: root.runId,
    workflow_id: root.workflowId,
    ...now,
    status_detail: now.status_detail ?? detail,
    tags: await memo<Tags>(internalWire.tagsMemo),
    retry_of: (await memo<RetryRequest>(internalWire.retryMemo))?.of,
    started_at: startedAt,
    ended_at: root.endedAt,
  });
}

/** Temporal's own state decides whether a run has closed: a terminated one keeps the attribute that it last wrote. */
async function statusOf(reader: EnvelopeReader, root: IndexedRoot, wanted?: string): Promise<ListedStatus> {
  const recorded = root.recorded === undefined ? undefined : normalizeStatus(root.recorded);
  if (root.closedAs === "failed" || root.closedAs === "succeeded") {
    const own = recorded ?? (await reader.read(root))?.status;
    return { status: own === "budget_exceeded" || own === "skipped" ? own : root.closedAs };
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
