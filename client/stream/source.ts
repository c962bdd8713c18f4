import { WorkflowNotFoundError } from "@temporalio/client";
import type { Envelope } from "../../contracts/envelope.js";
import { RECENT_QUERY, type Recent, type RecentRequest } from "../../contracts/events.js";
import { askWorker } from "../ask-worker.js";
import { recordedEnvelope } from "../closed-envelope.js";
import type { ClientContext } from "../context.js";
import { type DescribedRun, isOpen } from "../describe-run.js";
import type { WorkflowRef } from "../retry/history.js";
import type { Children } from "./children.js";

const stepsIn = ({ steps, metadata }: Envelope): number => steps.length + (metadata.omitted?.steps ?? 0);

/** Where one stream learns what its workflows have done: from a worker, or once the run has closed, from history. */
export class Source {
  /** How long workers have taken to answer, in all. */
  askedMs = 0;
  runClosed = false;
  private unserved = false;

  constructor(readonly context: ClientContext) {}

  /** Gives `undefined` for a workflow that is past the namespace's retention. */
  async describe({ workflowId, runId }: WorkflowRef): Promise<DescribedRun | undefined> {
    try {
      return await this.context.temporal.workflow.getHandle(workflowId, runId).describe();
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  /** Brings `children` up to the same moment. Gives `undefined` if there is nothing to do but wait for a worker. */
  async recent(run: DescribedRun, children: Children, request: RecentRequest): Promise<Recent | undefined> {
    if (!this.unserved) {
      const began = Date.now();
      const reply = await askWorker<Recent>(this.context, run, { name: RECENT_QUERY, args: [request] });
      this.askedMs += Date.now() - began;
      if (reply.silence === undefined) {
        const { historyLength } = reply.value;
        if (historyLength !== undefined) await children.readTo(isOpen(run) ? historyLength : run.historyLength);
        return reply.value;
      }
      // An envelope is cut short, so it is the last resort.
      if (!this.runClosed) return undefined;
      this.unserved = true;
    }
    return isOpen(run) ? undefined : this.recorded(run, children);
  }

  private async recorded(run: DescribedRun, children: Children): Promise<Recent> {
    await children.readTo(run.historyLength);
    const envelope = await recordedEnvelope(this.context, run);
    // A workflow takes over the records of its segments, which give their own events.
    const adopted = new Set<string>();
    let own = stepsIn(envelope);
    for (const child of children.all.filter(({ type }) => type.endsWith(":segment"))) {
      const segment = await this.describe(child);
      if (segment === undefined) continue;
      const recorded = await recordedEnvelope(this.context, segment);
      for (const { id } of recorded.steps) adopted.add(id);
      own -= stepsIn(recorded);
    }
    return { records: envelope.steps.filter(({ id }) => !adopted.has(id)), stepEvents: 2 * own, gates: [] };
  }
}
