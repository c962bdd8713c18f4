import { awaits } from "../../contracts/approvers.js";
import type { PendingGate } from "../../contracts/gates.js";
import { defined, type Json } from "../../contracts/json.js";
import { checkOptions, name, rule } from "../../contracts/rules.js";
import { type Tags, tagFilterRule } from "../../contracts/tags.js";
import { wireBytes } from "../../contracts/values.js";
import { wire } from "../../contracts/wire.js";
import { checkId } from "../check-arguments.js";
import type { ClientContext } from "../context.js";
import { describeRun } from "../describe-run.js";
import { EnvelopeReader } from "../envelope-reader.js";
import { findRoots, type IndexedRoot } from "../find-roots.js";
import { resolveGate } from "../resolve-gate.js";
import { gateKey, InboxPosition, PAST_ALL_GATES } from "./position.js";
import { readGate } from "./read-gate.js";

export interface PendingOptions {
  /** Only the gates of this workflow's runs. */
  workflow?: string;
  /** Only the gates of the runs that have all these tags. */
  tags?: Tags;
  /** Only the approvals that this name or role may decide: those that list it or nobody, less those that exclude it or that it has approved. */
  approver?: string;
  /** The most gates in a page, from 1 to 1,000. Default: 50. */
  limit?: number;
  /** The `cursor` of the previous page. */
  cursor?: string;
}

export interface OpenGate extends PendingGate {
  /** The root, to which answers go. */
  run: { id: string; workflow: string };
}

/** An open run that may have gates beside those that are listed. */
export interface UnreadRun {
  run: OpenGate["run"];
  reason: "no_worker" | "task_failing" | "too_many_gates";
  /** The status that it last recorded, where the namespace has the search attributes. */
  last_status?: string;
}

export interface PendingList {
  /** Sorted by run, the latest to start first, and within a run by age, the oldest first. */
  gates: OpenGate[];
  unread: UnreadRun[];
  /** Present when there may be more, even after a short page. */
  cursor?: string;
}

/** What the HTTP handler asks of a page, beside the client's options. */
export interface PageBounds {
  /** Only the approvals that pass this test. */
  accepts?(gate: PendingGate): boolean;
  /** The page ends with the runs that have been asked by this time, so it may be short. */
  deadline?: number;
}

const rules = {
  workflow: name,
  approver: name,
  limit: rule("from 1 to 1000", (value) => Number.isInteger(value) && Number(value) >= 1 && Number(value) <= 1000),
  cursor: name,
  tags: tagFilterRule,
};

const RUNS_AT_ONCE = 10;

/** Bounds the time that a page takes, on a queue with many runs and few gates. */
const RUNS_PER_PAGE = 500;

/** An envelope cuts its gates short once they pass 400 kB, and does not say which. Those within this size are whole. */
const SURELY_WHOLE_BYTES = 300_000;

interface RunGates {
  root: IndexedRoot;
  gates: PendingGate[];
  fault?: UnreadRun["reason"];
}

async function ask(reader: EnvelopeReader, root: IndexedRoot): Promise<RunGates> {
  if (await reader.lacksWorker(root)) return { root, gates: [], fault: "no_worker" };
  const envelope = await reader.read(root);
  const { pending: gates = [], pending_count: count = 0 } = envelope?.metadata ?? {};
  // A root whose child is wedged still lists the gates that it knows of.
  if (envelope?.status === "stalled") return { root, gates, fault: envelope.status_detail as RunGates["fault"] };
  return { root, gates, fault: count > gates.length ? "too_many_gates" : undefined };
}

/** Yields the gates of the open runs, a few runs at a time, starting at the position `from`. */
async function* askRuns(
  context: ClientContext,
  options: PendingOptions,
  from: InboxPosition,
  approvalsOnly: boolean,
): AsyncIterable<RunGates[]> {
  // Only a workflow that is not a Perdure run, or has just been removed, is skipped. Another error could hide a gate.
  const reader = new EnvelopeReader(context, ({ code }) => code === "unknown_run");
  const search = {
    workflow: options.workflow,
    tags: options.tags,
    where: ["ExecutionStatus = 'Running'", ...from.conditions()],
    // A run that waits for events alone is `running`, so only a search for approvals can be narrowed. One that is
    // being cancelled may have an approval in a compensation, or in its `finally`.
    whereIndexed: approvalsOnly ? [`${wire.statusAttribute} IN ('approval_required', 'cancelling')`] : [],
    pageSize: 100,
  };
  let cursor: string | undefined;
  do {
    const page = await findRoots(context, { ...search, cursor });
    const roots = page.roots.filter((root) => from.keyIn(root) !== PAST_ALL_GATES);
    for (let start = 0; start < roots.length; start += RUNS_AT_ONCE) {
      yield await Promise.all(roots.slice(start, start + RUNS_AT_ONCE).map((root) => ask(reader, root)));
    }
    cursor = page.cursor;
  } while (cursor !== undefined);
}

function isFor(approver: string | undefined, gate: PendingGate): boolean {
  return approver === undefined || (gate.kind === "approval" && awaits(gate, approver));
}

/** Returns those of an envelope's gates that it may have cut short. */
function doubtful(gates: PendingGate[]): Set<PendingGate> {
  let bytes = 0;
  return new Set(
    gates.filter((gate) => {
      const past = bytes > SURELY_WHOLE_BYTES;
      bytes += wireBytes(gate as unknown as Json);
      return past && gate.artifacts === undefined;
    }),
  );
}

export async function pending(
  context: ClientContext,
  options: PendingOptions = {},
  { accepts, deadline = Number.POSITIVE_INFINITY }: PageBounds = {},
): Promise<PendingList> {
  // A misspelt `approver` must not mean everyone's gates.
  checkOptions("the inbox's options", options, rules);
  const { workflow, approver, limit = 50, cursor } = options;
  if (workflow !== undefined) checkId("a workflow's id", workflow);

  const [from, position] = [InboxPosition.from(cursor), InboxPosition.from(cursor)];
  const page: PendingList = { gates: [], unread: [] };
  const cut = (): PendingList => ({ ...page, cursor: position.toCursor() });
  let runs = 0;
  for await (const group of askRuns(context, options, from, (approver ?? accepts) !== undefined)) {
    for (const { root, gates, fault } of group) {
      if (runs++ === RUNS_PER_PAGE) return cut();
      const run = { id: root.runId, workflow: root.workflowId };
      const short = doubtful(gates);
      const due = gates.filter(
        (gate) => isFor(approver, gate) && (accepts?.(gate) ?? true) && gateKey(gate) > from.keyIn(root),
      );
      for (const listed of due.sort((a, b) => (gateKey(a) < gateKey(b) ? -1 : 1))) {
        if (page.gates.length === limit) return cut();
        const gate = short.has(listed)
          ? await readGate(context, await describeRun(context, run.id), listed.step)
          : { run, ...(await resolveGate(context, listed)) };
        if (gate?.since === listed.since) page.gates.push(gate);
        position.advance(root, gateKey(listed));
      }
      if (fault !== undefined) page.unread.push(defined({ run, reason: fault, last_status: root.recorded }));
      position.advance(root, PAST_ALL_GATES);
    }
    if (group.length === RUNS_AT_ONCE && Date.now() > deadline) return cut();
  }
  return page;
}
