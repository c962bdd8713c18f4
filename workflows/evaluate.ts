import { messageOf, RunError } from "../contracts/errors.js";
import type { Bindings } from "../contracts/steps.js";
import { clip } from "../contracts/text.js";
import { bindingsOf, type Read } from "./bindings.js";
import { load } from "./calls/stored-values.js";
import type { Place } from "./place.js";
import { Value } from "./value.js";

const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === "function";

/** Names that a selector finds in Node and not in the sandbox. */
const missingGlobal = /^(fetch|process|require|Buffer|crypto|XMLHttpRequest|WebSocket|performance) is not defined/;

function selectorFailure(field: string, error: unknown): RunError {
  if (RunError.is(error)) return error;
  const message = clip(messageOf(error), 4_000);
  const advice = missingGlobal.test(message) ? ". Selectors are pure: this belongs in a tool." : "";
  return new RunError("step_failed", message + advice, { data: { selector: field } });
}

/**
 * The only caller of users' functions. A read of a value that is still in storage interrupts the function, which
 * runs again once the value is loaded: that is why selectors must be pure. `field` names it in errors.
 */
export async function evaluate<T>(
  place: Place,
  field: string,
  selector: (b: Bindings, read: Read) => T | PromiseLike<T>,
): Promise<T> {
  const { execution } = place;
  for (;;) {
    // Misses are noted beside being thrown, in case the selector catches what interrupts it.
    const missesBefore = execution.misses.length;
    try {
      const given = selector(bindingsOf(place.scope, execution), execution.read);
      const result = isThenable(given) ? ((await given) as T) : given;
      if (execution.misses.length === missesBefore) return result;
    } catch (error) {
      if (execution.misses.length === missesBefore) throw selectorFailure(field, error);
    }
    for (const value of execution.misses.slice(missesBefore)) await load(place, value);
  }
}

/** Evaluates a selector and copies its result while that can still load what it refers to, as `b.steps` itself may. */
export function evaluateValue(
  place: Place,
  field: string,
  selector: (b: Bindings) => unknown,
  role: "input" | "output" = "output",
): Promise<Value> {
  return evaluate(place, field, (b) => {
    const given = selector(b);
    return isThenable(given) ? given.then((result) => Value.of(result, role)) : Value.of(given, role);
  });
}

/** The value of a field that may be given as itself or as a selector. */
export async function evaluateField(place: Place, field: string, given: unknown): Promise<unknown> {
  return typeof given === "function" ? evaluate(place, field, (b) => given(b)) : given;
}
