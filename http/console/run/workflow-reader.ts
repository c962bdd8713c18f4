import { askWorker } from "../../../client/ask-worker.js";
import { bareEnvelope, closedEnvelope, recordedEnvelope } from "../../../client/closed-envelope.js";
import type { ClientContext } from "../../../client/context.js";
import {
  type DescribedRun,
  describeRun,
  firstHistoryOf,
  isOpen,
  recordedStatus,
  rootOf,
  startedAt,
} from "../../../client/describe-run.js";
import { ignoreNotFound } from "../../../client/grpc-errors.js";
import type { RunSummary } from "../../../client/list.js";
import { readEnvelope } from "../../../client/status.js";
import { transcript } from "../../../client/transcripts/read-transcripts.js";
import type { Transcript } from "../../../client/transcripts/transcript.js";
import type { Envelope } from "../../../contracts/envelope.js";
import { normalizeEnvelope, normalizeStatus } from "../../../contracts/normalize-envelope.js";
import { wire } from "../../../contracts/wire.js";
import { RecentMap } from "./recent-map.js";
import { SharedReads } from "./shared-reads.js";

/** A root or a child, as it was read. Values are in wire form. */
export interface Execution {
  run: DescribedRun;
  envelope: Envelope;
}

/** A description is used for `described`. What only a worker can say is asked again after `asked`, since workers come and go. */
const FRESH_MS = { described: 400, asked: 10_000 };

const COST_TIMEOUT_MS = 2_000;

/** A worker must replay a closed child to give its records. A page does not wait for that, so it may take long. */
const REPLAY_TIMEOUT_MS = 60_000;

const closedAs: Record<string, string> = { COMPLETED: "succeeded", FAILED: "failed", CANCELLED: "cancelled" };

/** An upgrade terminates a child, and starts it again a moment later. */
const hasEnded = (run?: DescribedRun): boolean => run !== undefined && !isOpen(run) && run.status.name !== "TERMINATED";

const period = (ms: number): number => Math.floor(Date.now() / ms);

/**
 * Reads workflows for all of a handler's pages. A workflow changes only when its history grows, so each state of it is
 * read once, however many people look. It checks no permission, and what it returns must not be changed.
 */
export class WorkflowReader {
  private readonly descriptions = new SharedReads<DescribedRun | undefined>(1_000, hasEnded);
  private readonly envelopes = new SharedReads<Envelope | undefined>(300);
  private readonly transcripts = new SharedReads<Transcript>(20);
  /** What a page shows while a worker is slow or away, so that it never loses a step that it has had. */
  private readonly latest = new RecentMap<Execution>(300);
  private readonly costs = new SharedReads<number>(10_000);

  constructor(private readonly context: ClientContext) {}

  async root(run: DescribedRun): Promise<Execution> {
    const { context } = this;
    const isSettled = !isOpen(run) && run.status.name !== "CANCELLED";
    const version = [run.historyLength, isSettled || period(FRESH_MS.asked)];
    const envelope = await this.envelopes.get([run.runId], version, () =>
      isOpen(run) ? readEnvelope(context, run.workflowId) : closedEnvelope(context, run),
    );
    const root = { run, envelope: envelope as Envelope };
    const isBare = root.envelope.status === "stalled" && root.envelope.steps.length === 0;
    return isBare ? this.withLastSteps(root) : this.keep(run, root, true);
  }

  /** Returns what is known of a root without waiting, for a page that cannot wait for a busy worker. */
  outline(run: DescribedRun): Execution {
    const last = this.lastRead(run, run.workflowId, true);
    if (last !== undefined && isOpen(last.run) === isOpen(run)) return { ...last, run };
    const status = normalizeStatus(isOpen(run) ? recordedStatus(run) : (closedAs[run.status.name] ?? "interrupted"));
    return this.withLastSteps({ run, envelope: { ...bareEnvelope(this.context, run), status } });
  }

  /** Returns a workflow of this run as it was last read, if it has been. */
  lastRead(root: DescribedRun, id: string, whole: boolean): Execution | undefined {
    const run = firstHistoryOf(root);
    return this.latest.get([run, id, whole]) ?? this.latest.get([run, id, !whole]);
  }

  /**
   * Reads a child of this root. History has only a few records of a closed one, and with `whole` a worker is asked for
   * the rest. Returns `undefined` if there is no such child now, or if it is open and has never answered.
   */
  async child(root: DescribedRun, id: string, whole: boolean): Promise<Execution | "detached" | undefined> {
    const { context, envelopes } = this;
    const run = await this.describe(root, id);
    // An earlier run with the root's id may have left a child with this one.
    if (run === undefined || run.startTime < new Date(startedAt(root))) return undefined;
    if (rootOf(run) !== root.workflowId) return "detached";

    const asked = [run.historyLength, period(FRESH_MS.asked)];
    let envelope = isOpen(run)
      ? await envelopes.get([run.runId], asked, () => this.ask(run))
      : await envelopes.get([run.runId, "recorded"], [], () => recordedEnvelope(context, run));
    if (whole && !isOpen(run) && envelope?.metadata.omitted?.steps)
      envelope = await envelopes.get([run.runId], asked, () => closedEnvelope(context, run, REPLAY_TIMEOUT_MS));
    return envelope ? this.keep(root, { run, envelope }, whole) : this.lastRead(root, id, whole);
  }

  /** `holder` is the workflow that runs the step. */
  transcript(root: DescribedRun, holder: DescribedRun, step: string): Promise<Transcript> {
    return this.transcripts.get([holder.runId, step], [holder.historyLength], () =>
      transcript(this.context, root.workflowId, step),
    );
  }

  /** Returns what a run in a list has cost, unless that cannot be read now. */
  costOf({ run_id: id, status, started_at, ended_at }: RunSummary): Promise<number | undefined> {
    if (status === "stalled") return Promise.resolve(undefined);
    const read = async (): Promise<number> => {
      const run = await describeRun(this.context, id);
      const envelope = isOpen(run) ? await this.ask(run, COST_TIMEOUT_MS) : await recordedEnvelope(this.context, run);
      return envelope?.metadata.cost_usd ?? Promise.reject(new Error("its cost is not known"));
    };
    return this.costs.get([id, started_at], [ended_at ?? period(FRESH_MS.asked)], read).catch(() => undefined);
  }

  private keep(root: DescribedRun, execution: Execution, whole: boolean): Execution {
    this.latest.set([firstHistoryOf(root), execution.run.workflowId, whole], execution);
    return execution;
  }

  private withLastSteps({ run, envelope }: Execution): Execution {
    const { steps = [], child_run_refs = [] } = this.lastRead(run, run.workflowId, true)?.envelope ?? {};
    return { run, envelope: { ...envelope, steps, child_run_refs } };
  }

  private describe(root: DescribedRun, id: string): Promise<DescribedRun | undefined> {
    // An upgrade starts a child again under its id, so even one that has closed is described again in time.
    const key = [root.runId, id, isOpen(root) && period(FRESH_MS.asked)];
    return this.descriptions.get(key, [period(FRESH_MS.described)], () =>
      this.context.temporal.workflow.getHandle(id).describe().catch(ignoreNotFound),
    );
  }

  private async ask(run: DescribedRun, timeoutMs?: number): Promise<Envelope | undefined> {
    const reply = await askWorker(this.context, run, { name: wire.result, timeoutMs });
    return reply.unanswered === undefined ? normalizeEnvelope(reply.value) : undefined;
  }
}
