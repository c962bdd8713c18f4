import type { Deciders } from "../../contracts/approvers.js";
import { messageOf } from "../../contracts/errors.js";
import {
  type Answer,
  asTakenAt,
  describeVouched,
  mismatch,
  type PendingGate,
  type Receipt,
} from "../../contracts/gates.js";
import { defined } from "../../contracts/json.js";
import type { Checked } from "../../contracts/schema.js";
import { clip } from "../../contracts/text.js";
import { storeIfLarge } from "../calls/stored-values.js";
import type { CancellationToken } from "../cancellation.js";
import type { Refusal, RoutedAnswer } from "../children/protocol.js";
import type { RunContext } from "../context.js";
import { unforeseen } from "../ended.js";
import type { Execution } from "../execution/execution.js";
import { isoTime } from "../execution/records.js";
import { GRACE_MS, takeOverGate } from "../upgrade/take-over-gate.js";
import type { Value } from "../value.js";
import type { Closing } from "./hook.js";
import { inTurn, RANKS } from "./in-turn.js";
import { gateLabel } from "./label.js";
import { type Count, standingOf, type Tally } from "./quorum.js";

const PROMPT_BYTES = 16_000;

const ignore = (): void => {};

export interface GateSpec<T> extends Deciders, Pick<PendingGate, "kind" | "prompt" | "on" | "key" | "reason"> {
  value?: Value;
  artifacts?: Value;
  timeoutMs?: number;
  /** Checks an answer's contents. A problem refuses it. After that, or a count that decides nothing, the gate stays open. */
  accept(answer: Answer, gate: LiveGate): Promise<Checked<T> & { count?: Count }>;
  /** Returns what `wait` gives if the gate's time runs out. Default: `undefined`. */
  onTimeout?(gate: LiveGate): T;
}

export interface LiveGate {
  /** Names the gate in its run, which its path does not, since a path may have several gates in turn. */
  key: string;
  /** It is replaced, and never changed, as approvals are counted. */
  pending: PendingGate;
  /** Present once an approval has been counted toward a quorum. */
  tally?: Tally;
  spec: GateSpec<unknown>;
  /** It opened in an earlier history of this workflow, and was announced there. */
  resumed: boolean;
  /** It was open before an upgrade, and only the root has yet to hear that it is this workflow's. */
  takenOver: boolean;
  /** Says whether the gate is open: it is cancelled as the gate closes, by an answer too. */
  open: CancellationToken;
  /** `ticket` is the router's number for the answer. One that was sent straight to this workflow has none. */
  answer(answer: Answer, ticket?: number): Promise<Receipt>;
  fail(error: unknown): void;
}

export interface SavedGates {
  opened: number;
  open: Pick<LiveGate, "key" | "pending" | "tally">[];
}

/**
 * The open gates of one workflow. A gate is a point at which a step waits for a decision or an event.
 *
 * Answers come by several ways: straight to this workflow, or through the root's `GateRouter`. Only the workflow that
 * holds a gate accepts an answer for it, so the first to arrive here wins. The root is told as each gate opens and
 * closes.
 *
 * A gate that is cancelled takes nothing, and the router keeps the event that was on its way to it. In a race, gates
 * therefore take their answers in turn, so that a loser has been cancelled by the time that its turn comes.
 */
export class Gates {
  private readonly byPath = new Map<string, LiveGate>();
  /** The gates that a checkpoint holds, until their steps wait again, with the answers that have come meanwhile. */
  private readonly carried = new Map<string, SavedGates["open"][number] & { early: RoutedAnswer[] }>();
  private opened = 0;
  /** How often a gate has opened, counted a decision, or closed. */
  events = 0;

  constructor(private readonly execution: Execution) {}

  get size(): number {
    return this.byPath.size;
  }

  pending(): PendingGate[] {
    return [...this.byPath.values()].map(({ pending }) => pending);
  }

  all(): LiveGate[] {
    return [...this.byPath.values()];
  }

  /** The gate that a checkpoint has found open at `path`, if its step has yet to wait there again. */
  carriedAt(path: string): PendingGate | undefined {
    return this.carried.get(path)?.pending;
  }

  at(path: string): LiveGate | undefined {
    return this.byPath.get(path);
  }

  /**
   * Takes an answer that the root has routed. If the gate has closed, the root refuses the answer when it hears of
   * that.
   */
  async answerRouted(routed: RoutedAnswer): Promise<void> {
    const { key, ticket, answer } = routed;
    this.carried.get(answer.step as string)?.early.push(routed);
    const gate = this.byPath.get(answer.step as string);
    if (gate?.key === key) await gate.answer(answer, ticket);
  }

  save(): SavedGates {
    const open = [...this.byPath.values()].map(({ key, pending, tally }) => defined({ key, pending, tally }));
    return { opened: this.opened, open };
  }

  restore({ opened, open }: SavedGates): void {
    this.opened = opened;
    for (const gate of open) this.carried.set(gate.pending.step, { ...gate, early: [] });
  }

  /** Tells the root that an answer is refused, and returns the receipt for its sender. */
  refuse(refusal: Refusal): Receipt {
    this.execution.tellRoot({ type: "refused", ...refusal });
    return { outcome: "refused", reason: refusal.reason };
  }

  /** Opens a gate at `ctx.path`. Returns what `accept` made of the answer, or `undefined` if the gate times out. */
  async wait<T>(ctx: RunContext, spec: GateSpec<T>): Promise<T | undefined> {
    const { execution } = this;
    const carried = this.carried.get(ctx.path);
    this.carried.delete(ctx.path);
    ctx.onWait?.();
    const described = carried?.pending ?? (await this.describe(ctx, spec));
    // An upgrade finds a gate open as a checkpoint does, but the new code may ask something else there.
    const earlier = carried ?? (execution.follower && (await takeOverGate(ctx, spec, described)));
    if (execution.planner !== undefined) {
      if (earlier === undefined) execution.planner.found({ step: ctx.path, is: "gate", fate: "opens" });
      throw unforeseen();
    }
    const pending = earlier?.pending ?? described;
    const key = carried?.key ?? `${execution.host.runId}#${this.opened++}`;

    return ctx.cancellation.within((open) => {
      const listen = (resolve: (value: T | undefined) => void, reject: (error: unknown) => void): void => {
        let takenBy: number | undefined;
        let closing: Closing = "cancelled";
        const close = (settle: () => void): void => {
          settle();
          open.cancel();
        };
        const consider = async (sent: Answer, ticket?: number): Promise<Receipt> => {
          const [problem, answer] = [mismatch(pending, sent), asTakenAt(pending, sent)];
          const checked: Awaited<ReturnType<typeof spec.accept>> =
            problem === undefined
              ? await spec.accept(answer, gate).catch((error) => ({ problem: messageOf(error) }))
              : { problem };
          if (ctx.takeTurn && checked.problem === undefined) await inTurn(ctx.takeTurn, ticket ?? RANKS.direct);
          const about = { step: pending.step, kind: answer.kind };
          if (open.cancelled) {
            const reason = "the gate has closed";
            // The root refuses an answer that it has routed when it hears that the gate has closed.
            return ticket === undefined ? this.refuse({ ...about, reason }) : { outcome: "refused", reason };
          }
          if (checked.problem !== undefined) return this.refuse({ key, ticket, ...about, reason: checked.problem });
          const { count } = checked;
          const vouched = count?.receipt.outcome === "duplicate" ? undefined : describeVouched(answer);
          if (vouched !== undefined) execution.log("info", vouched, pending.step);
          if (count !== undefined) this.applyCount(gate, count, ticket);
          if (count?.decides === false) return count.receipt;
          takenBy = ticket;
          closing = answer;
          close(() => resolve(checked.value));
          return { outcome: "taken", step: pending.step };
        };
        // A schema may be async, so answers queue up to keep their order.
        let queue: Promise<unknown> = Promise.resolve();
        const gate: LiveGate = {
          key,
          pending,
          tally: earlier?.tally,
          spec,
          resumed: carried !== undefined,
          takenOver: earlier !== carried,
          open,
          answer: (answer, ticket) => {
            const receipt = queue.then(() => consider(answer, ticket));
            queue = receipt;
            return receipt;
          },
          fail: (error) => close(() => reject(error)),
        };

        // Only a hook needs the answer, which may be large.
        this.register(gate, () => ({ ticket: takenBy, closing: execution.definition?.gateHook && closing }));
        for (const routed of carried?.early ?? []) void this.answerRouted(routed);
        // A gate with a reason is in the middle of a call, where a step cannot go on from a checkpoint.
        if (spec.reason === undefined) ctx.frame?.rest(open);
        if (pending.deadline === undefined) return;
        const leftMs = earlier ? Date.parse(pending.deadline) - execution.host.now() : (spec.timeoutMs as number);
        const timeOut = async (): Promise<void> => {
          if (ctx.takeTurn) await inTurn(ctx.takeTurn, RANKS.timer);
          if (open.cancelled) return;
          closing = "timeout";
          close(() => resolve(spec.onTimeout?.(gate)));
        };
        const leastMs = gate.takenOver ? GRACE_MS : 0;
        execution.setTimer(Math.max(leastMs, leftMs), gateLabel(pending), open, () =>
          execution.pause.unlessHeld(open, timeOut),
        );
      };
      // A carried gate is open already, so it must be seen to close even if its step has been cancelled.
      if (carried !== undefined && open.cancelled) listen(ignore, ignore);
      return open.wait(listen);
    });
  }

  private async describe(ctx: RunContext, spec: GateSpec<unknown>): Promise<PendingGate> {
    const { host } = this.execution;
    const value = spec.value && (await storeIfLarge(ctx, spec.value)).wire;
    const artifacts = spec.artifacts && (await storeIfLarge(ctx, spec.artifacts)).wire;
    const now = host.now();
    return defined({
      step: ctx.path,
      kind: spec.kind,
      run_id: host.runId,
      since: isoTime(now),
      deadline: spec.timeoutMs === undefined ? undefined : isoTime(now + spec.timeoutMs),
      prompt: spec.prompt && clip(spec.prompt, PROMPT_BYTES),
      approvers: spec.approvers && [...spec.approvers],
      exclude: spec.exclude && [...spec.exclude],
      quorum: spec.quorum,
      approved_by: spec.quorum === undefined ? undefined : [],
      artifacts,
      value,
      on: spec.on,
      key: spec.key,
      reason: spec.reason,
    });
  }

  private applyCount(gate: LiveGate, { tally, receipt, decides }: Count, ticket?: number): void {
    const standing = standingOf(tally);
    this.events++;
    gate.tally = tally;
    gate.pending = { ...gate.pending, ...standing };
    if (decides) return;
    this.execution.notify("statusChanged");
    this.execution.tellRoot({ type: "counted", key: gate.key, ticket, standing, receipt });
  }

  private register(gate: LiveGate, howClosed: () => { ticket?: number; closing?: Closing }): void {
    const { execution } = this;
    const { key, pending } = gate;
    this.events++;
    this.byPath.set(pending.step, gate);
    execution.notify("statusChanged");
    gate.open.onCancel(() => {
      this.events++;
      this.byPath.delete(pending.step);
      execution.notify("statusChanged");
      const standing = gate.tally && standingOf(gate.tally);
      execution.tellRoot({ type: "closed", key, ...howClosed(), ...(standing && { standing }) });
    });
    if (!gate.resumed) execution.tellRoot({ type: "opened", key, gate: pending, lineage: [...execution.lineage] });
    for (const observer of execution.observers) observer.gateOpened?.(gate);
  }
}
