import { RunError } from "../errors.js";
import { isRecord } from "../json.js";
import { clip, describeValue } from "../text.js";
import type { Verdict, Witness } from "./result-ir.js";

export interface VerifierInput {
  witness: Witness;
  body: string;
}

export interface VerifierAnswer {
  valid: boolean;
  reason?: string;
}

export interface WitnessCheck {
  /** Calls the user's verifier. */
  verify?(input: VerifierInput): unknown;
  requireVerified?: boolean;
}

export interface WitnessOutcome {
  verdict: Verdict;
  /** Why it blocks. */
  error?: string;
  /** The verifier has turned the witness down. */
  rejected?: true;
}

const blocked = (verdict: Verdict, why: string): WitnessOutcome => ({ verdict, error: `result_ir.witness: ${why}` });

async function ask(verify: NonNullable<WitnessCheck["verify"]>, input: VerifierInput): Promise<VerifierAnswer> {
  let answer: unknown;
  try {
    answer = await verify(input);
  } catch (error) {
    // The model wrote the input, so one that the verifier's schema refuses is the model's to mend.
    if (RunError.is(error) && error.code === "input_invalid") return { valid: false, reason: error.reason };
    throw error;
  }
  if (isRecord(answer) && typeof answer.valid === "boolean") {
    return { valid: answer.valid, reason: typeof answer.reason === "string" ? answer.reason : undefined };
  }
  const found = isRecord(answer) ? `its "valid" is ${describeValue(answer.valid)}` : `it gave ${describeValue(answer)}`;
  throw new RunError("output_invalid", `the verifier must answer { valid: true | false, reason? }, but ${found}`);
}

/** The last stage. Nothing but a verifier's `valid: true` gives `verified`. */
export async function checkWitness(
  { witness, body }: { witness?: Witness; body: string },
  { verify, requireVerified }: WitnessCheck,
): Promise<WitnessOutcome> {
  if (witness === undefined) {
    return requireVerified
      ? blocked("unwitnessed", "is missing, and this result needs a witness that the verifier accepts")
      : { verdict: "unwitnessed" };
  }
  if (verify !== undefined) {
    const { valid, reason } = await ask(verify, { witness, body });
    if (valid) return { verdict: "verified" };
    const why = `the verifier rejected it${reason ? `: ${clip(reason, 2_000)}` : ""}`;
    return { ...blocked("unwitnessed", why), rejected: true };
  }
  if (witness.polarity === "negative" && witness.basis === "search") {
    return blocked(
      "unwitnessed",
      'claims an exhaustive search, and there is no verifier to check that. Give a proof, with "basis": "proof", or no witness',
    );
  }
  return requireVerified
    ? blocked("provisional", '"requireVerified" is set, but there is no "verifier" to accept it')
    : { verdict: "provisional" };
}
