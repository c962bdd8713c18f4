// With the run option `onCap`, a call that does not fit the run's cap waits for a person to raise it. However many calls
// wait, in however many workflows, there is one approval, which the root holds. Each workflow tells the root as the first of
// its calls begins to wait, and the root tells them all of the decision. The ledger learns of a new cap from the next call.
import { type Failure, RunError } from "../../contracts/errors.js";
import type { Decision } from "../../contracts/gates.js";
import { NANO_PER_USD } from "../../contracts/spend.js";
import { describeValue } from "../../contracts/text.js";
import { decodeValue } from "../../contracts/values.js";
import { CancellationToken } from "../cancellation.js";
import type { RunMessage } from "../children/protocol.js";
import { type RunContext, rootContext } from "../context.js";
import { stopAt } from "../ended.js";
import type { Execution } from "../execution/execution.js";
import type { RootExecution } from "../execution/root-execution.js";
import { rejection } from "../gates/ask-approval.js";
import { Value } from "../value.js";

/** A call that did not fit. `needed_usd` is the least that it must reserve. */
export type Shortfall = { step: string; spent_usd: number; cap_usd: number; needed_usd?: number };

/** What has been decided of a run's cap. */
export interface CapDecision {
  usd: number;
  /** Who has refused to raise it further, and why. Nobody is asked again. */
  rejected?: string;
}

/** To the root: calls of this workflow wait for a higher cap. Without a `shortfall`, they no longer do. */
export type CapRequest = { type: "capped"; runId: string; shortfall?: Shortfall };

/** From the root. With an `error`, the approval could not be asked for. */
export type CapReply = { type: "cap"; cap?: CapDecision; error?: Failure };

/** The calls of one workflow that wait for the cap to be raised. */
export class CappedCalls {
  private readonly waiting = new Set<(reply: CapReply) => void>();

  constructor(private readonly execution: Execution) {}

  get any(): boolean {
    return this.waiting.size > 0;
  }

  /** Returns the decision, once there is one on the cap that the call has met. */
  async wait(ctx: RunContext, shortfall: Shortfall): Promise<CapDecision | undefined> {
    const { execution, waiting } = this;
    const { runId } = execution.host;
    const { cap, error } = await ctx.cancellation.within((wait) =>
      wait.wait<CapReply>((resolve) => {
        waiting.add(resolve);
        wait.onCancel(() => {
          if (waiting.delete(resolve) && !this.any) execution.tellRoot({ type: "capped", runId });
          execution.notify("statusChanged");
        });
        if (waiting.size === 1) execution.tellRoot({ type: "capped", runId, shortfall });
        execution.notify("statusChanged");
      }),
    );
    if (error !== undefined) throw RunError.from(error);
    return cap;
  }

  receive(reply: CapReply): void {
    this.execution.run.cap = reply.cap;
    for (const resolve of this.waiting) resolve(reply);
    this.waiting.clear();
  }
}

const toNano = (usd: number): number => Math.round(usd * NANO_PER_USD);

/** Twice the cap, or more if the call needs it. */
function propose({ spent_usd, cap_usd, needed_usd = 0 }: Shortfall): number {
  const needed = spent_usd + needed_usd;
  return needed < 2 * cap_usd ? 2 * cap_usd : Math.max(1, Math.ceil(2 * needed));
}

/** The root's side. What has been decided is in its `run`, which checkpoints keep and later children inherit. */
export class CapApproval {
  /** The ids of the workflows that wait. */
  private readonly askers = new Set<string>();
  /** Closes the gate, while it is open. */
  private gate?: CancellationToken;

  constructor(private readonly root: RootExecution) {}

  /** Takes the messages that are about the cap, and ignores others. */
  receive(message: RunMessage): void {
    if (message.type !== "capped" && message.type !== "lost") return;
    const { runId } = message;
    const shortfall = message.type === "capped" ? message.shortfall : undefined;
    if (shortfall === undefined) {
      this.askers.delete(runId);
      if (this.askers.size === 0) this.close();
      return;
    }
    const { cap } = this.root.run;
    if (cap !== undefined && (cap.rejected !== undefined || toNano(cap.usd) > toNano(shortfall.cap_usd)))
      return this.tell(runId, { type: "cap", cap });
    this.askers.add(runId);
    if (this.gate === undefined) void this.decide(shortfall);
  }

  close(): void {
    this.gate?.cancel();
    this.gate = undefined;
  }

  private async decide(shortfall: Shortfall): Promise<void> {
    const { root } = this;
    const cancellation = new CancellationToken();
    this.gate = cancellation;
    let error: Failure | undefined;
    // After an upgrade another call may be the first to meet the cap, but the approval is the one that was open.
    const path = root.router.carried().find(({ reason }) => reason === "budget")?.step ?? shortfall.step;
    try {
      root.run.cap = await this.ask({ ...rootContext(root), path, cancellation }, shortfall);
    } catch (thrown) {
      const stop = stopAt("", thrown);
      if (!RunError.is(stop)) return;
      error = stop.toFailure();
    }
    if (this.gate === cancellation) this.gate = undefined;
    const askers = [...this.askers];
    this.askers.clear();
    for (const runId of askers) this.tell(runId, { type: "cap", cap: root.run.cap, error });
  }

  private ask(ctx: RunContext, shortfall: Shortfall): Promise<CapDecision | undefined> {
    const { root } = this;
    const { spent_usd, cap_usd } = shortfall;
    const proposed = propose(shortfall);
    return root.gates.wait<CapDecision>(ctx, {
      kind: "approval",
      reason: "budget",
      prompt: `The run has spent $${spent_usd} of its cap of $${cap_usd}. Approve to raise the cap to $${proposed}, or give another as the value. Reject to end the run.`,
      approvers: root.run.options.onCap?.ask,
      value: Value.of(proposed, "input"),
      async accept(answer) {
        const decision = answer as Decision;
        if (!decision.approved) return { value: { usd: cap_usd, rejected: rejection(decision).reason } };
        const usd = decision.value === undefined ? proposed : decodeValue(decision.value);
        if (typeof usd === "number" && Number.isFinite(toNano(usd)) && toNano(usd) > toNano(cap_usd))
          return { value: { usd } };
        return {
          problem: `"value" is the new cap in dollars, and must be above ${cap_usd}, but is ${describeValue(usd)}`,
        };
      },
    });
  }

  private tell(runId: string, reply: CapReply): void {
    const { root } = this;
    if (runId === root.host.runId) root.receive(reply);
    else root.outbox.post(runId, reply);
  }
}
