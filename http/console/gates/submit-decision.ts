import type { Delivery } from "../../../client/answer.js";
import type { OpenGate } from "../../../client/pending/pending.js";
import { RunError } from "../../../contracts/errors.js";
import { decodeValue } from "../../../contracts/values.js";
import type { Verdict } from "../../decide.js";
import type { Form } from "../form.js";
import type { Outcome } from "../parts.js";
import { type Refusal, versionOf } from "./gate-card.js";
import { editedValue } from "./value-fields.js";

function verdictOf(gate: OpenGate, form: Form): Verdict {
  const { step, since, value, quorum } = gate;
  if (form.decision !== "approve" && form.decision !== "reject")
    throw new RunError("input_invalid", 'the "decision" must be "approve" or "reject"');
  const verdict = { approved: form.decision === "approve", step, since, note: form.note?.trim() || undefined };
  if (!verdict.approved || value === undefined) return verdict;
  const edit = editedValue(value, form);
  // A gate takes `null` for no edit, and would approve the value that the person has just removed.
  if (edit === null && value !== null) throw new RunError("input_invalid", "the value may not be null");
  // Under a quorum, another person's edit may arrive first, and an approval without a value would be for that.
  const sent = edit === undefined && quorum !== undefined ? value : edit;
  return sent === undefined ? verdict : { ...verdict, value: decodeValue(sent) };
}

function outcomeOf(delivery: Delivery, approved: boolean): Outcome {
  if (delivery.outcome === "duplicate") return "duplicate";
  if (delivery.outcome !== "taken") return "unconfirmed";
  if (delivery.needed !== undefined) return delivery.restarted ? "restarted" : "counted";
  return approved ? "approved" : "rejected";
}

/** Sends the decision that a gate's form holds. A refusal has what is needed to show the form again, as it was filled in. */
export async function submitDecision(
  gate: OpenGate,
  form: Form,
  send: (verdict: Verdict) => Promise<Delivery>,
): Promise<Outcome | Refusal> {
  if (form.version !== versionOf(gate))
    return {
      reason: "the gate has changed since you opened it. This is how it stands now",
      typed: { note: form.note },
    };
  try {
    const verdict = verdictOf(gate, form);
    const delivery = await send(verdict);
    if (delivery.outcome === "refused") return { reason: delivery.reason, typed: form };
    return outcomeOf(delivery, verdict.approved);
  } catch (error) {
    if (RunError.is(error) && error.code === "input_invalid") return { reason: error.reason, typed: form };
    throw error;
  }
}
