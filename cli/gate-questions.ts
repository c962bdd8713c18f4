import type { PendingGate } from "../contracts/gates.js";
import { askAtGate } from "./ask-at-gate.js";
import type { Connected } from "./connect.js";

/** Changes as a quorum's approvals are counted, so that the gate is shown, and asked about, once more. */
export const gateKey = ({ step, since, approved_by: approvedBy, value }: PendingGate): string =>
  JSON.stringify([since, step, approvedBy, approvedBy && value]);

/** Asks the person at the terminal to answer a run's gates, one at a time, while the run is being followed. */
export class GateQuestions {
  private readonly settled = new Map<string, "answered" | "later">();
  private open?: { gate: PendingGate; withdraw: AbortController; done: Promise<void> };
  private failure?: { error: unknown };

  constructor(
    private readonly connected: Connected,
    private readonly runId: string,
  ) {}

  get asking(): boolean {
    return this.open !== undefined;
  }

  /** Whether the person has answered "later" at every one of these gates. */
  allDeferred(gates: PendingGate[]): boolean {
    return gates.every((gate) => this.settled.get(gateKey(gate)) === "later");
  }

  /** Withdraws the open question if its gate has closed, or if it is for an event and an approval is now waiting. */
  async review(gates: PendingGate[]): Promise<void> {
    if (this.failure) throw this.failure.error;
    const asked = this.open?.gate;
    if (asked === undefined) return;
    const closed = !gates.some((gate) => gateKey(gate) === gateKey(asked));
    if (closed || (asked.kind === "suspend" && this.next(gates)?.kind === "approval")) await this.withdraw();
  }

  /** Starts on the next gate, if there is one, and does not wait for the answer. */
  askNext(gates: PendingGate[], beforeAsking: () => void): void {
    const gate = this.next(gates);
    if (gate === undefined) return;
    beforeAsking();
    const withdraw = new AbortController();
    const done = askAtGate(this.connected, this.runId, gate, withdraw.signal)
      .then((outcome) => {
        if (outcome !== "withdrawn") this.settled.set(gateKey(gate), outcome);
      })
      .catch((error) => {
        this.failure = { error };
      })
      .finally(() => {
        this.open = undefined;
      });
    this.open = { gate, withdraw, done };
  }

  async withdraw(): Promise<void> {
    this.open?.withdraw.abort();
    await this.open?.done;
  }

  private next(gates: PendingGate[]): PendingGate | undefined {
    const unasked = gates.filter((gate) => !this.settled.has(gateKey(gate)));
    return unasked.find(({ kind }) => kind === "approval") ?? unasked[0];
  }
}
