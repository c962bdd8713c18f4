import { type Answer, mismatch, type PendingGate, type Receipt } from "../../contracts/gates.js";
import { limits } from "../../contracts/limits.js";
import { listChoices } from "../../contracts/text.js";
import type { Refusal, RoutedAnswer, RunMessage } from "../children/protocol.js";
import type { Execution } from "../execution/execution.js";
import { type Closing, GateHook } from "./hook.js";
import { impossibleGate } from "./impossible-gate.js";

/** An answer on its way to a gate. `settle` sends its sender a receipt; only the first call has any effect. */
interface Ticket {
  number: number;
  answer: Answer;
  settle(receipt: Receipt): void;
}

interface KnownGate {
  key: string;
  gate: PendingGate;
  lineage: string[];
  /** The answers that have been sent down, and not yet taken or refused. */
  routed: Map<number, Ticket>;
  onClosed(closing: Closing): void;
}

const article = (kind: Answer["kind"]): string => (kind === "approval" ? "a decision" : "an event");

/**
 * The root's list of every open gate in its run. Clients send answers to the root, and the router sends each on to the
 * workflow that holds its gate. An answer whose gate has not opened yet is held until it does.
 */
export class GateRouter {
  private readonly byKey = new Map<string, KnownGate>();
  private readonly byPath = new Map<string, KnownGate>();
  private readonly closedPaths = new Set<string>();
  private readonly eventIds = new Set<string>();
  private held: Ticket[] = [];
  private tickets = 0;
  private ended = false;

  private readonly hook: GateHook;

  constructor(private readonly execution: Execution) {
    this.hook = new GateHook(execution);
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

  submit(answer: Answer): Promise<Receipt> {
    return new Promise((settle) => {
      const ticket = { number: this.tickets++, answer, settle };
      const id = answer.kind === "suspend" ? answer.id : undefined;
      if (id === undefined || !this.eventIds.has(id)) {
        if (id !== undefined) this.eventIds.add(id);
        this.route(ticket);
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
      case "opened":
        return this.opened({ ...message, routed: new Map(), onClosed: this.hook.opened(message.gate) });
      case "closed":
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
    for (const ticket of this.held.splice(0)) this.refuse(ticket, "the run ended before any gate asked for it");
    await this.hook.finish();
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
    if (problem !== undefined) return this.refuse(ticket, problem);
    if (this.held.length >= limits.heldAnswers) {
      return this.refuse(
        ticket,
        `the run already holds its limit of ${limits.heldAnswers} answers for gates that have not opened`,
      );
    }
    const later = this.held.findIndex(({ number }) => number > ticket.number);
    this.held.splice(later === -1 ? this.held.length : later, 0, ticket);
    ticket.settle({ outcome: "held" });
  }

  private deliver(known: KnownGate, ticket: Ticket): void {
    const { key, gate } = known;
    const problem = mismatch(gate, ticket.answer);
    if (problem !== undefined) return this.refuse(ticket, problem, gate.step);
    known.routed.set(ticket.number, ticket);
    const answer = { ...ticket.answer, step: gate.step };
    const message: RoutedAnswer = { type: "answer", key, ticket: ticket.number, answer };
    if (gate.run_id === this.execution.host.runId) this.execution.receive(message);
    else this.execution.outbox.post(gate.run_id, message);
  }

  private offerHeld(known: KnownGate): void {
    this.held = this.held.filter((ticket) => {
      if (!this.wants(known, ticket)) return true;
      this.deliver(known, ticket);
      return false;
    });
  }

  private opened(known: KnownGate): void {
    this.byKey.set(known.key, known);
    this.byPath.set(known.gate.step, known);
    this.execution.notify("statusChanged");
    this.offerHeld(known);
  }

  private closed(known: KnownGate | undefined, takenBy?: number, closing: Closing = "cancelled"): void {
    if (known === undefined) return;
    const { step } = known.gate;
    this.byKey.delete(known.key);
    if (this.byPath.get(step) === known) this.byPath.delete(step);
    this.closedPaths.add(step);
    known.onClosed(closing);
    this.execution.notify("statusChanged");
    for (const ticket of known.routed.values()) {
      if (ticket.number === takenBy) ticket.settle({ outcome: "taken", step });
      // An event with no `step` may fit another gate. A decision was meant for this gate alone.
      else if (ticket.answer.kind === "suspend" && ticket.answer.step === undefined) this.route(ticket);
      else this.refuse(ticket, "the gate has closed", step);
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

  private refuse({ answer, settle }: Ticket, reason: string, step = answer.step): void {
    // The sender may put it right and send it again under the same id.
    if (answer.kind === "suspend" && answer.id !== undefined) this.eventIds.delete(answer.id);
    this.execution.log("warn", `refused ${article(answer.kind)}: ${reason}`, step);
    settle({ outcome: "refused", reason });
  }
}
