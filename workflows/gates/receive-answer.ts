import { type Answer, mismatch, type Receipt, readAnswer } from "../../contracts/gates.js";
import type { Execution } from "../execution/execution.js";

/** Takes what a client has sent to any workflow of a run. Whatever it is, it never fails the run. */
export async function receiveAnswer(execution: Execution, kind: Answer["kind"], raw: unknown): Promise<Receipt> {
  const read = readAnswer(kind, raw);
  if (read.problem !== undefined) return refuse(execution, kind, `it is malformed: ${read.problem}`);
  return execution.submit(read.value);
}

function refuse(execution: Execution, kind: Answer["kind"], reason: string, step?: string): Receipt {
  execution.tellRoot({ type: "refused", kind, reason, step });
  return { outcome: "refused", reason };
}

/** A child decides its own approvals, and passes events on to the root. */
export async function submitInChild(execution: Execution, answer: Answer): Promise<Receipt> {
  const fitting = execution.gates
    .pending()
    .filter((gate) => (answer.kind === "approval" ? gate.kind === "approval" : !mismatch(gate, answer)));
  const step = answer.step ?? (answer.kind === "suspend" || fitting.length === 1 ? fitting[0]?.step : undefined);
  if (answer.kind === "suspend") {
    // Only the root knows which event ids it has seen, and only the root holds events that come early.
    execution.tellRoot({ type: "forwarded", answer: { ...answer, step } });
    return { outcome: "held" };
  }
  const gate = step === undefined ? undefined : execution.gates.at(step);
  const missing =
    step === undefined
      ? `${fitting.length} approvals are open in this child run, so give a "step"`
      : "the gate is not open in this child run";
  const receipt = gate === undefined ? refuse(execution, answer.kind, missing, step) : await gate.answer(answer);
  // The sender's next look at the root should show what its answer did.
  await execution.outbox.flushed();
  return receipt;
}
