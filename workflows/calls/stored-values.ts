import { limits } from "../../contracts/limits.js";
import { loadValue, storeValue } from "../../contracts/operations.js";
import { type Encoded, isStoredRef } from "../../contracts/values.js";
import { nonCancellable, type RunContext } from "../context.js";
import type { Value } from "../value.js";
import { runOperation } from "./retrying.js";

/**
 * Many steps may wait for one load or one store, so the work must not stop with the step that happened to start it.
 * It runs with no cancellation, and each step waits for it under its own.
 */
function waitFor<T>(ctx: RunContext, work: Promise<T>): Promise<T> {
  // Each step that waits gets the failure. If all have been cancelled, it must not become an unhandled rejection.
  work.catch(() => {});
  return ctx.cancellation.wait((resolve, reject) => void work.then(resolve, reject));
}

/** Fetches the stored parts of a value, so that selectors can read it. */
export async function load(ctx: RunContext, value: Value): Promise<void> {
  if (value.readable) return;
  value.loading ??= runOperation(nonCancellable(ctx), loadValue, value.encoded.wire, {
    bytes: value.encoded.bytes,
  }).then((wire) => value.fill(wire));
  await waitFor(ctx, value.loading);
}

export async function read(ctx: RunContext, value: Value): Promise<unknown> {
  await load(ctx, value);
  return value.copy();
}

/** Returns the value's wire form, with the stored parts in place of their references. */
export async function resolved(ctx: RunContext, { encoded }: Value): Promise<Encoded> {
  return encoded.stored ? { wire: await runOperation(ctx, loadValue, encoded.wire), bytes: encoded.bytes } : encoded;
}

/** Puts the value in storage, and returns a reference to it. */
export async function store(ctx: RunContext, value: Value): Promise<Encoded> {
  const { encoded } = value;
  if (isStoredRef(encoded.wire)) return encoded;
  value.storing ??= runOperation(nonCancellable(ctx), storeValue, encoded, { bytes: encoded.bytes });
  return waitFor(ctx, value.storing);
}

/** Returns the value itself if it is small enough for history, and otherwise a reference to it in storage. */
export async function storeIfLarge(ctx: RunContext, value: Value): Promise<Encoded> {
  return value.encoded.bytes > limits.inlineBytes ? store(ctx, value) : value.encoded;
}
