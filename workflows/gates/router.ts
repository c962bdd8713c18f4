import { messageOf } from "../../contracts/errors.js";
import { type Answer, mismatch, type PendingGate, type Receipt, type UnusedEvent } from "../../contracts/gates.js";
import { limits } from "../../contracts/limits.js";
import { listChoices } from "../../contracts/text.js";
import { read, store } from "../calls/stored-values.js";
import { CancellationToken } from "../cancellation.js";
import type { LiveChild } from "../children/open-children.js";
import type { Refusal, RoutedAnswer, RunMessage } from "../children/protocol.js";
import { nonCancellable, type RunContext, rootContext } from "../context.js";
import type { Excerpt } from "../execution/bounded-list.js";
import type { Execution } from "../execution/execution.js";
import { LatestSet } from "../execution/latest-set.js";
import { Value } from "../value.js";
import { HeldAnswers, type Ticket } from "./held-answers.js";
import { type Announcement, type Closing, GateHook } from "./hook.js";
import { impossibleGate } from "./impossible-gate.js";
import { inTurn, RANKS, type TakeTurn } from "./in-turn.js";
import type { Standing } from "./quorum.js";
import { UnusedEvents } from "./unused-events.js";

interface KnownGate {
  key: string;
  gate: PendingGate;
  lineage: string[];
  /** The answers that have been sent down, and not yet taken or refused. */
  routed: Map<number, Ticket>;
  /** Resolves once those that had to wait, as a stored one does, have been sent. Later ones wait for that. */
  loading?: Promise<void>;
  /** Ends the waits of events for a gate that is about to close. */
  closing?: CancellationToken;
  announcement?: Announcement;
  /** It was open when the run was upgraded, and the new code has yet to open it again. Its answers are held till then. */
  carried?: true;
}

export interface SavedRouter {
  gates: Omit<KnownGate, "routed" | "loading" | "closing">[];
  held: Pick<Ticket, "answer" | "stored">[];
  closedPaths: string[];
  eventIds: string[];
  hookSerial: number;
  unused?: Excerpt<UnusedEvent>;
}

/** Histories that lack the change of this name held no more answers than this. */
const FORMER_LIMIT = { change: "perdure-hold-more-answers", answers: 1_000 };

/** How long an event waits for the gate of a race's loser to close. One that stays open is in a `finally`, or an undo. */
const LOSER_CLOSES_MS = 5_000;

/** Only the callers who have tried to start a run with their events ask for receipts, so only the first are kept. */
const RECEIPTS = 1_000;

const article = (kind: Answer["kind"]): string => (kind === "approval" ? "a decision" : "an event");

/**
 * The root's list of every open gate in its run. Clients send answers to the root, and the router sends each on to the
 * workflow that holds its gate. An answer whose gate has not opened yet is held until it does.
 */
export class GateRouter {
  private readonly byKey = new Map<string, KnownGate>();
  private readonly byPath = new Map<string, KnownGate>();
  private readonly closedPaths = new LatestSet(limits.rememberedIds);
  private readonly eventIds = new LatestSet(limits.rememberedIds);
  private readonly held = new HeldAnswers();
  private readonly unused = new UnusedEvents();
  private readonly receipts = new Map<string, Receipt>();
  private tickets = 0;
  private ended = false;

  private readonly hook: GateHook;

  constructor(private readonly execution: Execution) {
    this.hook = new GateHook(execution);
  }

  /** No answer is on its way to a gate, and no call of the hook is under way. */
  get idle(): boolean {
    return this.hook.idle && [...this.byKey.values()].every(({ routed }) => routed.size === 0);
  }

  /** Oldest first. */
  pending(): PendingGate[] {
    return [...this.byKey.values()]
      .map(({ gate }) => gate)
      .sort((a, b) => (a.since < b.since ? -1 : a.since > b.since ? 1 : 0));
  }

  /** The open gate at a path; for `null`, the only open approval. */
  find(path: string | null): PendingGate | null {
    const found = path === null ? this.approvals() : [this.byPath.get(path)];
    return found.length === 1 ? (found[0]?.gate ?? null) : null;
  }

  carried(): PendingGate[] {
    return [...this.byKey.values()].flatMap(({ gate, carried }) => (carried ? [gate] : []));
  }

  /** Closes the carried gates whose paths pass the test. */
  dropCarried(isOver: (path: string) => boolean): void {
    for (const known of this.byKey.values()) if (known.carried && isOver(known.gate.step)) this.closed(known);
  }

  holdsDecisionFor(path: string): boolean {
    const gate = this.byPath.get(path)?.gate;
    return gate?.kind === "approval" && this.held.candidatesFor(gate).length > 0;
  }

  /** Call this as an upgrade's hold ends. A gate that waits for a key comes before one that takes any. */
  offerAllHeld(): void {
    const [keyed, others] = [true, false].map((has) =>
      [...this.byKey.values()].filter(({ gate }) => (gate.key !== undefined) === has),
    ) as [KnownGate[], KnownGate[]];
    for (const known of [...keyed, ...others]) this.offerHeld(known);
  }

  /** What has become of one of this history's first events, so far. */
  receiptOf(eventId: string): Receipt | null {
    return this.receipts.get(eventId) ?? null;
  }

  submit(answer: Answer): Promise<Receipt> {
    return new Promise((settle) => {
      const ticket = { number: this.tickets++, answer, settle };
      const id = answer.kind === "suspend" ? answer.id : undefined;
      if (id === undefined || !(this.eventIds.has(id) || this.held.hasEvent(id))) {
        if (id !== undefined) this.eventIds.add(id);
        this.route(id !== undefined && this.receipts.size < RECEIPTS ? this.keepingReceipt(ticket, id) : ticket);
        return;
      }
      const reason = `an event with the id ${JSON.stringify(id)} has already been received`;
      this.execution.log("info", `dropped an event: ${reason}`, answer.step);
      settle({ outcome: "duplicate", reason });
    });
  }

  /** Takes the messages that are about gates, and ignores others. */
  receive(message: RunMessage): void {
    switch (message.type) {
      case "opened": {
        const { key, gate, lineage } = message;
        const announcement = this.takeOverCarried(gate) ?? this.hook.opened(gate);
        return this.opened({ key, gate, lineage, routed: new Map(), announcement });
      }
      case "counted":
        return this.counted(message);
      case "closed":
        this.show(message.key, message.standing);
        return this.closed(this.byKey.get(message.key), message.ticket, message.closing);
      case "refused":
        return this.refused(message);
      case "forwarded":
        return void this.submit(message.answer);
      case "lost":
        for (const known of [...this.byKey.values()]) {
          if (known.gate.run_id === message.runId || (!message.alone && known.lineage.includes(message.runId)))
            this.closed(known);
        }
    }
  }

  /** The run has ended: what is still held will never be used. */
  async close(): Promise<void> {
    this.ended = true;
    for (const known of [...this.byKey.values()]) this.closed(known);
    for (const ticket of this.held.all()) this.refuse(ticket, "the run ended before any gate asked for it");
    this.unused.publish(this.execution);
    await this.hook.finish();
  }

  /** Before a checkpoint: stores the large answers that are held, and waits for the hook. */
  async prepareToSave(ctx: RunContext): Promise<void> {
    const storing = this.held.large().map(async (ticket) => {
      const { answer } = ticket;
      // As text, so that nothing in it is taken for a reference when it is loaded.
      ticket.stored = await store(ctx, Value.ofWire(JSON.stringify(answer)));
      ticket.answer = answer.kind === "suspend" ? { ...answer, payload: undefined } : { ...answer, value: undefined };
    });
    await Promise.all([...storing, this.hook.finish()]);
  }

  /** The router must be {@link idle}. */
  save(): SavedRouter {
    return {
      gates: [...this.byKey.values()].map(
        ({ routed: _routed, loading: _loading, closing: _closing, ...known }) => known,
      ),
      held: this.held.all().map(({ answer, stored }) => ({ answer, stored })),
      closedPaths: [...this.closedPaths],
      eventIds: [...this.eventIds],
      hookSerial: this.hook.serial,
      unused: this.unused.save(),
    };
  }

  restore({ gates, held, closedPaths, eventIds, hookSerial, unused }: SavedRouter): void {
    for (const known of gates) this.opened({ ...known, routed: new Map() });
    // Their senders have had their receipts.
    for (const ticket of held) this.held.add({ ...ticket, number: this.tickets++, settle() {} });
    for (const path of closedPaths) this.closedPaths.add(path);
    for (const id of eventIds) this.eventIds.add(id);
    this.hook.serial = hookSerial;
    this.unused.restore(unused);
  }

  private keepingReceipt(ticket: Ticket, eventId: string): Ticket {
    this.receipts.set(eventId, { outcome: "held" });
    const settle = (receipt: Receipt): void => {
      this.receipts.set(eventId, receipt);
      ticket.settle(receipt);
    };
    return { ...ticket, settle };
  }

  private approvals(): KnownGate[] {
    return [...this.byKey.values()].filter(({ gate }) => gate.kind === "approval");
  }

  private route(ticket: Ticket): void {
    const { answer } = ticket;
    if (this.ended) return this.refuse(ticket, "the run has ended");
    if (answer.step !== undefined) return this.routeByPath(ticket, answer.step);
    if (answer.kind === "suspend") return this.routeEvent(ticket, answer.key);

    const approvals = this.approvals();
    if (approvals.length === 0)
      return this.refuse(ticket, 'no approval is open. To decide one before it opens, give its "step"');
    if (approvals.length === 1) return this.deliver(approvals[0] as KnownGate, ticket);
    const paths = approvals.map(({ gate }) => gate.step);
    this.refuse(ticket, `${approvals.length} approvals are open, so give a "step": ${listChoices(paths, 10)}`);
  }

  private routeByPath(ticket: Ticket, path: string): void {
    const known = this.byPath.get(path);
    if (known !== undefined) this.deliver(known, ticket);
    else if (this.closedPaths.has(path)) this.refuse(ticket, "the gate has closed");
    else this.hold(ticket);
  }

  /**
   * Routes an event to a gate that waits for its key, or else to one that takes any key. The oldest gate comes first.
   */
  private routeEvent(ticket: Ticket, key: string | undefined): void {
    const rank = ({ gate }: KnownGate): string => `${gate.key === key ? 0 : 1}${gate.since}`;
    let best: KnownGate | undefined;
    for (const known of this.byKey.values()) {
      if (this.wants(known, ticket) && (best === undefined || rank(known) < rank(best))) best = known;
    }
    if (best === undefined) this.hold(ticket);
    else this.deliver(best, ticket);
  }

  /** A gate that has been sent an event is offered no other until it has refused that one. */
  private wants({ gate, routed }: KnownGate, { answer }: Ticket): boolean {
    return answer.step === undefined
      ? routed.size === 0 && mismatch(gate, answer) === undefined
      : answer.step === gate.step;
  }

  private hold(ticket: Ticket): void {
    const problem = impossibleGate(this.execution, ticket.answer);
    if (problem === undefined) this.keep(ticket);
    else this.refuse(ticket, problem);
  }

  private keep(ticket: Ticket): void {
    const { held } = this;
    const { change, answers } = FORMER_LIMIT;
    const limit =
      held.size >= answers && !this.execution.host.patched(change) ? `${answers} answers` : held.limitReached;
    if (limit !== undefined) {
      return this.refuse(ticket, `the run already holds its limit of ${limit} for gates that have not opened`);
    }
    held.add(ticket);
    ticket.settle({ outcome: "held" });
  }

  private deliver(known: KnownGate, ticket: Ticket): void {
    const { gate } = known;
    const problem = mismatch(gate, ticket.answer);
    if (problem !== undefined) return this.refuse(ticket, problem, gate.step);
    if (this.isDeferred(known)) {
      // A decision is for this gate alone, though others may be open by the time that it is taken.
      const step = ticket.answer.kind === "approval" ? gate.step : ticket.answer.step;
      return this.keep({ ...ticket, answer: { ...ticket.answer, step } });
    }
    known.routed.set(ticket.number, ticket);
    const child = gate.kind === "suspend" ? this.execution.children.get(known.lineage[1] ?? gate.run_id) : undefined;
    const before = child?.takeTurn ? this.unlessBeaten(known, child, known.loading) : known.loading;
    if (ticket.stored === undefined && before === undefined) return this.send(known, ticket, ticket.answer);
    known.loading = this.execution.busyWith(this.loadAndSend(known, ticket, before));
  }

  /** A child hears late that it has lost a race, and would take an event meanwhile. So none is sent to it by then. */
  private async unlessBeaten(known: KnownGate, child: LiveChild, before?: Promise<void>): Promise<void> {
    await before;
    await inTurn(child.takeTurn as TakeTurn, RANKS.child);
    if (!child.cancellation.cancelled || !this.byKey.has(known.key)) return;
    known.closing ??= new CancellationToken();
    const label = `${known.gate.step}: wait for the gate to close`;
    await this.execution.host.sleep(LOSER_CLOSES_MS, label, known.closing).catch(() => {});
  }

  private async loadAndSend(known: KnownGate, ticket: Ticket, before?: Promise<void>): Promise<void> {
    const { number, answer, stored } = ticket;
    await before;
    try {
      const text = stored && (await read(nonCancellable(rootContext(this.execution)), new Value(stored)));
      if (this.byKey.has(known.key)) this.send(known, ticket, text === undefined ? answer : JSON.parse(text as string));
    } catch (error) {
      const reason = `it cannot be read from storage: ${messageOf(error)}`;
      this.refused({ key: known.key, ticket: number, step: known.gate.step, kind: answer.kind, reason });
    }
  }

  private send({ key, gate }: KnownGate, { number }: Ticket, answer: Answer): void {
    const message: RoutedAnswer = { type: "answer", key, ticket: number, answer: { ...answer, step: gate.step } };
    if (gate.run_id === this.execution.host.runId) this.execution.receive(message);
    else this.execution.outbox.post(gate.run_id, message);
  }

  private isDeferred({ carried }: KnownGate): boolean {
    return carried === true || this.execution.pause.held;
  }

  /** Forgets the carried gate at this path, and returns its announcement if `gate` is the same one, opened again. */
  private takeOverCarried(gate: PendingGate): Announcement | undefined {
    const known = this.byPath.get(gate.step);
    if (!known?.carried) return undefined;
    if (known.gate.since !== gate.since) return void this.closed(known);
    this.byKey.delete(known.key);
    return known.announcement;
  }

  private offerHeld(known: KnownGate): void {
    if (this.isDeferred(known)) return;
    for (const ticket of this.held.candidatesFor(known.gate)) {
      if (!this.wants(known, ticket)) continue;
      this.held.remove(ticket);
      this.deliver(known, ticket);
    }
  }

  private opened(known: KnownGate): void {
    this.byKey.set(known.key, known);
    this.byPath.set(known.gate.step, known);
    this.execution.notify("statusChanged");
    this.offerHeld(known);
  }

  /** Updates who has approved at a gate with a quorum, and the value that they have approved. */
  private show(key: string, standing: Standing | undefined): void {
    const known = this.byKey.get(key);
    if (known !== undefined && standing !== undefined) known.gate = { ...known.gate, ...standing };
  }

  private counted({ key, ticket: number, standing, receipt }: RunMessage & { type: "counted" }): void {
    const known = this.byKey.get(key);
    if (known === undefined) return;
    this.show(key, standing);
    this.execution.notify("statusChanged");
    // A signal has no reply, so the log says what its receipt would.
    const note =
      "reason" in receipt
        ? `dropped a decision: ${receipt.reason}`
        : "restarted" in receipt && `${standing.approved_by?.[0]} has edited the value, so the count starts again`;
    if (note) this.execution.log("info", note, known.gate.step);
    if (number === undefined) return;
    known.routed.get(number)?.settle(receipt);
    known.routed.delete(number);
  }

  private closed(known: KnownGate | undefined, takenBy?: number, closing: Closing = "cancelled"): void {
    if (known === undefined) return;
    const { step } = known.gate;
    this.byKey.delete(known.key);
    known.closing?.cancel();
    if (this.byPath.get(step) === known) this.byPath.delete(step);
    this.closedPaths.add(step);
    if (known.carried) for (const observer of this.execution.observers) observer.gateDropped?.(known.gate);
    this.hook.closed(known.gate, closing, known.announcement);
    this.execution.notify("statusChanged");
    for (const ticket of known.routed.values()) {
      if (ticket.number === takenBy) ticket.settle({ outcome: "taken", step });
      // An event with no `step` may fit another gate. A decision was meant for this gate alone.
      else if (ticket.answer.kind === "suspend" && ticket.answer.step === undefined) this.route(ticket);
      else this.refuse({ ...ticket, wasHeld: true }, "the gate has closed", step);
    }
  }

  private refused({ key, ticket: number, step, kind, reason }: Refusal): void {
    const known = key === undefined ? undefined : this.byKey.get(key);
    const ticket = number === undefined ? undefined : known?.routed.get(number);
    if (known === undefined || ticket === undefined)
      return this.execution.log("warn", `refused ${article(kind)}: ${reason}`, step);
    known.routed.delete(ticket.number);
    this.refuse(ticket, reason, step);
    this.offerHeld(known);
  }

  private refuse(ticket: Ticket, reason: string, step = ticket.answer.step): void {
    const { answer, settle, wasHeld } = ticket;
    if (wasHeld) this.unused.add(ticket, reason);
    // The sender may put it right and send it again under the same id.
    if (answer.kind === "suspend" && answer.id !== undefined) this.eventIds.delete(answer.id);
    this.execution.log("warn", `refused ${article(answer.kind)}: ${reason}`, step);
    settle({ outcome: "refused", reason });
  }
}
