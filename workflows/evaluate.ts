import { messageOf, RunError } from "../contracts/errors.js";
import { LARGE_BYTES } from "../contracts/large-values.js";
import type { Schema } from "../contracts/schema.js";
import { clip, describeValue } from "../contracts/text.js";
import type { Bindings } from "../definition/step.js";
import { asSelector } from "../definition/tool.js";
import { type BindingSource, bindingsOf, Missing, type Read } from "./bindings.js";
import { load } from "./calls/stored-values.js";
import { nonCancellable, type RunContext } from "./context.js";
import { errorLocation, withDeepStacks } from "./error-location.js";
import { type Computed, isThenable } from "./host.js";
import { Observed, SelectorClock } from "./selector-clock.js";
import { Value } from "./value.js";

/** Names that a selector finds in Node and not in the sandbox. */
const missingGlobal = /^(fetch|process|require|Buffer|crypto|XMLHttpRequest|WebSocket|performance) is not defined/;

/** How V8 refuses a change to a frozen array or object, and `frozen.ts` one to a `Date`, a `Map` or a `Set`. */
const changedFrozen =
  /read only (property|Date|Map|Set)|is not extensible|Cannot delete property|Cannot remove property/;

/**
 * A selector that tries to change a binding, as `sort` does, runs again on copies, so that no other step sees the
 * change.
 */
function withCopies({ runBinding, read }: BindingSource): BindingSource {
  const copies = new Map<Value | undefined, unknown>();
  return {
    runBinding,
    read: (value) => (copies.has(value) ? copies : copies.set(value, read(value, "copy"))).get(value),
  };
}

/** The location goes in `data`, and not in the message, which a `catch` or a `collect` hands to the user's code. */
function selectorFailure(field: string, error: unknown): RunError {
  const location = errorLocation(error);
  if (RunError.is(error)) {
    return location ? RunError.from({ ...error.toFailure(), data: { location, ...error.data } }) : error;
  }
  const message = clip(messageOf(error), 4_000);
  const advice = missingGlobal.test(message)
    ? ". Selectors are pure: this belongs in a tool."
    : changedFrozen.test(message)
      ? ". Bindings are immutable: change a copy."
      : "";
  return new RunError("step_failed", message + advice, { data: { selector: field, ...(location && { location }) } });
}

type Verdict = Awaited<ReturnType<Schema["~standard"]["validate"]>>;

type Selector<T> = (b: Bindings, read: Read) => T | PromiseLike<T>;

/** Calls the selector, and calls it again on copies if it tries to change a binding. */
function attempt<T>(ctx: RunContext, field: string, selector: Selector<T>, copying = false): Computed<T | Missing> {
  const reader = ctx.execution.bindings;
  const source = copying ? withCopies(reader) : reader;
  // A miss is counted as well as thrown, since the selector may catch the error.
  const { missCount } = reader;
  const returned = (result: T): T | Missing => reader.missedSince(missCount) ?? result;
  const threw = (error: unknown): Computed<T | Missing> => {
    const missing = reader.missedSince(missCount);
    if (missing !== undefined) return missing;
    if (!copying && changedFrozen.test(messageOf(error))) return attempt(ctx, field, selector, true);
    throw selectorFailure(field, error);
  };

  reader.dropCopies();
  try {
    const given = withDeepStacks(() => asSelector(() => selector(bindingsOf(ctx.scope, source), source.read)));
    return isThenable(given) ? given.then(returned, threw) : returned(given);
  } catch (error) {
    return threw(error);
  }
}

/**
 * Calls one of the user's functions with the bindings of `ctx`; nothing else calls them. If the function reads a value
 * that is still in storage, the read throws, the value is loaded, and the function runs again. That is why selectors
 * must be pure. `field` names the function in errors. One that is called more than once at a path has an `occasion`.
 */
export async function evaluate<T>(
  ctx: RunContext,
  field: string,
  selector: Selector<T>,
  occasion?: number | string,
): Promise<T> {
  const { host, bindings } = ctx.execution;
  const clock = new SelectorClock(ctx, field, occasion);
  for (;;) {
    const given = host.compute(ctx, field, () => clock.watch(() => attempt(ctx, field, selector)));
    let result = isThenable(given) ? await given : given;
    if (result instanceof Observed) {
      const stands = clock.accept(result);
      if (!(isThenable(stands) ? await stands : stands)) continue;
      if ("error" in result.outcome) throw result.outcome.error;
      result = result.outcome.result as T | Missing;
    }
    if (!(result instanceof Missing)) return result;
    for (const value of result.values) {
      try {
        await load(ctx, value);
      } finally {
        bindings.missed.delete(value);
      }
      // Parsing a large value and freezing it each take seconds, so they are kept apart, and out of the selector's time.
      if (value.encoded.bytes > LARGE_BYTES) await host.settled();
      value.read();
    }
  }
}

/** Returns a schema that checks as the user's own does, within the limits that hold for a selector. */
export function limitedSchema(ctx: RunContext, field: string, schema: Schema | undefined): Schema | undefined {
  if (schema === undefined) return undefined;
  // Whatever a schema throws counts as its verdict, which a cancellation must not become.
  const validate: Schema["~standard"]["validate"] = (value) => {
    const verdict = ctx.execution.host.compute(nonCancellable(ctx), field, () => schema["~standard"].validate(value));
    return isThenable(verdict) ? Promise.resolve(verdict) : verdict;
  };
  return { "~standard": { validate } };
}

/**
 * Returns a {@link limitedSchema} that also has a selector's time and random numbers. A follower parses a workflow's input and
 * output again, and a default such as `() => new Date()` must then give what it gave before.
 */
export function repeatableSchema(ctx: RunContext, field: string, schema: Schema): Schema {
  const clock = new SelectorClock(ctx, field);
  const validate = async (value: unknown): Promise<Verdict> => {
    const watched = (): Computed<Verdict | Observed> => clock.watch(() => schema["~standard"].validate(value));
    const given = await ctx.execution.host.compute(nonCancellable(ctx), field, watched);
    if (!(given instanceof Observed)) return given;
    if (!(await clock.accept(given))) return validate(value);
    if ("error" in given.outcome) throw given.outcome.error;
    return given.outcome.result as Verdict;
  };
  return { "~standard": { validate } };
}

/**
 * Evaluates a selector, and makes a `Value` of its result. That happens inside `evaluate`, since the result may be
 * `b.steps` itself, and copying it then reads values that have to be loaded.
 */
export function evaluateValue(
  ctx: RunContext,
  field: string,
  selector: (b: Bindings) => unknown,
  role: "input" | "output" = "output",
  check: (given: unknown) => unknown = (given) => given,
): Promise<Value> {
  return evaluate(ctx, field, (b) => {
    const given = selector(b);
    return isThenable(given) ? given.then((result) => Value.of(check(result), role)) : Value.of(check(given), role);
  });
}

/** The value of a field that may be given as itself or as a selector. */
export async function evaluateField(ctx: RunContext, field: string, given: unknown): Promise<unknown> {
  return typeof given === "function" ? evaluate(ctx, field, (b) => given(b)) : given;
}

/** Returns the error for a selector that has returned the wrong sort of value. */
export function wrongResult(field: string, wanted: string, given: unknown): RunError {
  return new RunError("step_failed", `"${field}" must give ${wanted}, but gave ${describeValue(given)}`);
}
