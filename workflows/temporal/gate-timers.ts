import type { PendingGate } from "../../contracts/gates.js";
import { CancellationToken } from "../cancellation.js";
import type { Execution } from "../execution/execution.js";
import { gateLabel } from "../gates/label.js";

/** A history that lacks this change has a timer only for a gate with a timeout. */
const GATE_TIMERS = "perdure-gate-timers";

/** How many of its children's gates one history of a root shows. */
const CHILDRENS_GATES = 200;

/** The server keeps a row until a timer is due, even if it is cancelled. So this is a year and not a century. */
const TIMER_MS = 365 * 86_400_000;

/**
 * Shows each open gate on its workflow's timeline in the Web UI. Waiting for a signal leaves nothing in history, so a
 * timer that bears the gate's path stands for the wait, and is cancelled as the gate closes. That costs two events.
 */
export class GateTimers {
  private timers = new Map<string, CancellationToken>();
  private childrensGates = 0;

  constructor(private readonly execution: Execution) {}

  /** Takes all the gates that are open. Call it when the workflow is idle, so that one that is answered at once costs nothing. */
  show(gates: PendingGate[]): void {
    const before = this.timers;
    this.timers = new Map();
    for (const gate of gates) {
      // A path may have several gates in turn.
      const key = `${gate.since} ${gate.step}`;
      const timer = before.get(key) ?? this.start(gate);
      before.delete(key);
      if (timer !== undefined) this.timers.set(key, timer);
    }
    for (const timer of before.values()) timer.cancel();
  }

  private start(gate: PendingGate): CancellationToken | undefined {
    const { execution } = this;
    const isOwn = gate.run_id === execution.host.runId;
    // A workflow's own gate with a deadline has a timer already.
    const wanted = isOwn ? gate.deadline === undefined : this.childrensGates < CHILDRENS_GATES;
    if (!wanted || !execution.host.patched(GATE_TIMERS)) return undefined;
    if (!isOwn) this.childrensGates++;
    const [timer, label] = [new CancellationToken(), gateLabel(gate)];
    const renew = (): void => execution.setTimer(TIMER_MS, label, timer, renew);
    renew();
    return timer;
  }
}
