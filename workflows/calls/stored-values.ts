import { limits } from "../../contracts/limits.js";
import { loadValue, storeValue } from "../../contracts/operations.js";
import { type Encoded, isStoredRef } from "../../contracts/values.js";
import type { Place } from "../place.js";
import type { Value } from "../value.js";
import { perform } from "./retrying.js";

/**
 * Many steps may wait for one load or one store, so it must not stop with the step that happened to start it. Each
 * waits under its own cancellation, and the work itself ends with the workflow.
 */
function shared(place: Place): Place {
  return { ...place, cancellation: place.execution.lifetime };
}

function waitFor<T>(place: Place, work: Promise<T>): Promise<T> {
  // Whoever waits hears of a failure; if nobody does any more, it is no one's concern.
  work.catch(() => {});
  return place.cancellation.wait((resolve, reject) => void work.then(resolve, reject));
}

/** Makes a value readable. */
export async function load(place: Place, value: Value): Promise<void> {
  if (value.readable) return;
  value.loading ??= perform(shared(place), loadValue, value.encoded.wire, { bytes: value.encoded.bytes }).then((wire) =>
    value.fill(wire),
  );
  await waitFor(place, value.loading);
}

export async function read(place: Place, value: Value): Promise<unknown> {
  await load(place, value);
  return value.copy();
}

/** The value's wire form, with no reference in it. */
export async function resolved(place: Place, { encoded }: Value): Promise<Encoded> {
  return encoded.stored ? { wire: await perform(place, loadValue, encoded.wire), bytes: encoded.bytes } : encoded;
}

/** A reference to the value. */
export async function store(place: Place, value: Value): Promise<Encoded> {
  const { encoded } = value;
  if (isStoredRef(encoded.wire)) return encoded;
  value.portable ??= perform(shared(place), storeValue, encoded, { bytes: encoded.bytes });
  return waitFor(place, value.portable);
}

/** The value itself if it is small, or else a reference to it. */
export async function portable(place: Place, value: Value): Promise<Encoded> {
  return value.encoded.bytes > limits.inlineBytes ? store(place, value) : value.encoded;
}
