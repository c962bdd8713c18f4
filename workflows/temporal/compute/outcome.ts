import { type Failure, RunError } from "../../../contracts/errors.js";
import { decodeValue, type Encoded } from "../../../contracts/values.js";
import { Missing } from "../../bindings.js";
import { hopsOf } from "../../children/pack.js";
import type { Site } from "../../context.js";
import { isThenable } from "../../host.js";
import type { Scope } from "../../scope.js";
import { Observed, type Reading } from "../../selector-clock.js";
import { Value } from "../../value.js";
import { asUsersCode } from "./thread.js";

/** How a call of the user's function ended. */
export type Outcome = { result: unknown } | { error: unknown };

export function outcomeOf(call: () => unknown): Outcome {
  try {
    return { result: asUsersCode(call) };
  } catch (error) {
    return { error };
  }
}

export const isAsync = (outcome: Outcome): outcome is { result: PromiseLike<unknown> } =>
  "result" in outcome && isThenable(outcome.result);

/** Returns how an async call has ended, and any other outcome as it is. */
export async function awaited(outcome: Outcome): Promise<Outcome> {
  try {
    return isAsync(outcome) ? { result: await outcome.result } : outcome;
  } catch (error) {
    return { error };
  }
}

/** An outcome as history has it. `null` has replay make the call again. */
export type RecordedOutcome =
  | { value: Encoded }
  | { data: Encoded }
  | { failure: Failure }
  /** The positions in {@link valuesAt} of the values that must be loaded. */
  | { missing: number[] }
  | { observed: NonNullable<RecordedOutcome>; reading: Reading }
  | null;

/** About how many bytes of a payload a replay can take in within a millisecond. */
export const BYTES_PER_MS = 40_000;

/** Lists every value that a function at the site can read: its bindings, and those of the bodies that enclose it. */
function valuesAt({ scope, address }: Site): Value[] {
  const inScope = (layer?: Scope): Value[] => (layer ? [...layer.own.values(), ...inScope(layer.parent)] : []);
  const calls = hopsOf(address).flatMap((hop) => (typeof hop === "object" && "scope" in hop ? [hop] : []));
  return [...inScope(scope), ...calls.flatMap((call) => [...inScope(call.scope), ...(call.prev ? [call.prev] : [])])];
}

/** Records the outcome of a call that took `ms`, unless it has no wire form, or is quicker to compute than to read. */
export function toRecorded(outcome: Outcome, site: Site, ms: number): RecordedOutcome {
  if ("error" in outcome) return RunError.is(outcome.error) ? { failure: outcome.error.toFailure() } : null;
  const { result } = outcome;
  if (result instanceof Observed) {
    const observed = toRecorded(result.outcome, site, ms);
    return observed && { observed, reading: result.reading };
  }
  if (result instanceof Missing) {
    const values = valuesAt(site);
    const missing = result.values.map((value) => values.indexOf(value));
    return missing.includes(-1) ? null : { missing };
  }
  try {
    const { encoded } = result instanceof Value ? result : Value.of(result);
    if (encoded.bytes > ms * BYTES_PER_MS) return null;
    return result instanceof Value ? { value: encoded } : { data: encoded };
  } catch {
    return null;
  }
}

export function fromRecorded(recorded: NonNullable<RecordedOutcome>, site: Site): Outcome {
  if ("value" in recorded) return { result: new Value(recorded.value) };
  if ("data" in recorded) return { result: decodeValue(recorded.data.wire) };
  if ("failure" in recorded) return { error: RunError.from(recorded.failure) };
  if ("observed" in recorded) return { result: new Observed(fromRecorded(recorded.observed, site), recorded.reading) };
  const values = valuesAt(site);
  return { result: new Missing(recorded.missing.map((position) => values[position] as Value)) };
}
