import type { Envelope } from "../../contracts/envelope.js";
import { RECENT_QUERY, type Recent, type RecentRequest } from "../../contracts/events.js";
import type { WorkflowRef } from "../../internals/temporal-history.js";
import { askWorker } from "../ask-worker.js";
import { recordedEnvelope } from "../closed-envelope.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, hasContinued, isOpen, versionOf } from "../describe-run.js";
import { ignoreNotFound } from "../grpc-errors.js";
import type { Children } from "./children.js";

const stepsIn = ({ steps, metadata }: Envelope): number => steps.length + (metadata.omitted?.steps ?? 0);

/** What a stream gives beside the usual events, and which children it leaves out, with their descendants. */
export interface Wanted {
  rootId: string;
  tools: boolean;
  reasoning: boolean;
  skips(childId: string): boolean;
}

/** Reads what a stream's workflows have done: from a worker, or from history if the run is closed and has none. */
export class StreamSource {
  /** How long workers have taken to answer, in all. */
  askedMs = 0;
  runClosed = false;
  private unserved = false;
  /** By workflow id: the steps that its segments ran, in all its histories so far, as far as their envelopes list them. */
  private readonly inSegments = new Map<string, { listed: Set<string>; count: number }>();

  constructor(
    readonly context: ClientContext,
    readonly wanted: Wanted,
  ) {}

  /** Returns `undefined` for a workflow that is past the namespace's retention. */
  describe({ workflowId, runId }: WorkflowRef): Promise<DescribedRun | undefined> {
    return this.context.temporal.workflow.getHandle(workflowId, runId).describe().catch(ignoreNotFound);
  }

  /**
   * Returns the workflow's recent records, and reads `children` up to the same event. Returns `undefined` if they
   * cannot be read until there is a worker.
   */
  async recent(run: DescribedRun, children: Children, request: RecentRequest): Promise<Recent | undefined> {
    if (!this.unserved) {
      const began = Date.now();
      const reply = await askWorker<Recent>(this.context, run, { name: RECENT_QUERY, args: [request] });
      this.askedMs += Date.now() - began;
      if (reply.unanswered === undefined) {
        const { historyLength } = reply.value;
        if (this.wanted.tools && reply.value.records.some(({ id }) => id.endsWith("]"))) {
          // Tool events are read from history, which may have grown since it was described.
          await children.readTo(historyLength ?? ((isOpen(run) && (await this.describe(run))) || run).historyLength);
        }
        if (historyLength !== undefined) await children.readTo(isOpen(run) ? historyLength : run.historyLength);
        return reply.value;
      }
      // The workflows that came after an upgrade have the records again, and the old version may never be served.
      if (await this.precedesUpgrade(run)) return { records: [], stepEvents: 0, gates: [] };
      // A recorded envelope omits some records, so it is used only once the run has closed.
      if (!this.runClosed) return undefined;
      this.unserved = true;
    }
    return isOpen(run) ? undefined : this.recorded(run, children);
  }

  private async precedesUpgrade(run: DescribedRun): Promise<boolean> {
    if (isOpen(run)) return false;
    const root = await this.context.temporal.workflow.getHandle(this.wanted.rootId).describe().catch(ignoreNotFound);
    return root !== undefined && hasContinued(root) && versionOf(root) !== versionOf(run);
  }

  private async recorded(run: DescribedRun, children: Children): Promise<Recent> {
    await children.readTo(run.historyLength);
    // A workflow's envelope includes its segments' records. They are left out here, since each segment yields its own.
    const adopted = this.inSegments.get(run.workflowId) ?? { listed: new Set<string>(), count: 0 };
    for (const child of children.all.filter(({ type }) => type.endsWith(":segment"))) {
      const segment = await this.describe(child);
      if (segment === undefined) continue;
      const recorded = await recordedEnvelope(this.context, segment);
      for (const { id } of recorded.steps) adopted.listed.add(id);
      adopted.count += stepsIn(recorded);
    }
    if (run.status.name === "CONTINUED_AS_NEW") {
      // Only the last history records an envelope, which covers the whole run.
      this.inSegments.set(run.workflowId, adopted);
      return { records: [], stepEvents: 0, gates: [] };
    }
    const envelope = await recordedEnvelope(this.context, run);
    const records = envelope.steps.filter(({ id }) => !adopted.listed.has(id));
    return { records, stepEvents: 2 * (stepsIn(envelope) - adopted.count), gates: [] };
  }
}
