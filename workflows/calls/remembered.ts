import { recall, remember } from "../../contracts/cache.js";
import type { JsonObject } from "../../contracts/json.js";
import { wireBytes } from "../../contracts/values.js";
import type { StepPlace } from "../place.js";
import { Value } from "../value.js";
import { perform } from "./retrying.js";

/**
 * Gives what the resume cache holds for a step, or else what `run` gives, which it then caches. `inputs` is all that
 * decides the output, in wire form.
 */
export function remembered(
  place: StepPlace,
  step: { kind: string; cacheable?: boolean },
  inputs: () => JsonObject,
  run: () => Promise<Value>,
): Promise<Value> {
  const { cacheKey } = place.execution.run.options;
  return step.cacheable && cacheKey !== undefined
    ? cached(place, cacheKey, { kind: step.kind, inputs: inputs() }, run)
    : run();
}

async function cached(place: StepPlace, cacheKey: string, what: JsonObject, run: () => Promise<Value>): Promise<Value> {
  // Marks stand in for indexes, so that an item still hits when others come or go before it.
  const where = {
    workflow: place.execution.run.workflow,
    step: place.path.replace(/\[\d+\]\//g, "[]/"),
    marks: place.marks,
  };
  const identity = { ...where, ...what };
  const { hash, output } = await perform(place, recall, { cacheKey, identity }, { bytes: wireBytes(identity) });
  if (output !== undefined) {
    place.record.fields.cached = true;
    return new Value(output);
  }
  const value = await run();
  // What has been paid for is kept even if the step is being cancelled.
  const shielded = { ...place, cancellation: place.execution.lifetime };
  await perform(shielded, remember, { cacheKey, hash, output: value.encoded }, { bytes: value.encoded.bytes });
  return value;
}
