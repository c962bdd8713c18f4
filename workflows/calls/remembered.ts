import { recall, remember } from "../../contracts/cache.js";
import type { Json } from "../../contracts/json.js";
import { wireBytes } from "../../contracts/values.js";
import { FORKED } from "../journal.js";
import type { StepPlace } from "../place.js";
import { Value } from "../value.js";
import { perform } from "./retrying.js";

export interface Memory {
  /** What the cache must match beside the inputs. */
  version?: string;
  /** Whether the journal should be told of what `run` gave. Default: yes. */
  needsNote?(): boolean;
}

/**
 * Gives a step's output from the run that this one retries, or from the resume cache, or else from `run`. `inputs` is
 * all that decides that output, in wire form. `run` is given the seed of the keys that an earlier run used here.
 */
export async function remembered(
  place: StepPlace,
  step: { kind: string; cacheable?: boolean },
  inputs: () => Json,
  run: (keySeed?: string) => Promise<Value>,
  { version, needsNote }: Memory = {},
): Promise<Value> {
  const { execution, path, record } = place;
  const { journal } = execution;
  const { entry, keySeed } = journal.reaches(place) ? await journal.lookUp(place, inputs()) : {};
  if (entry !== undefined) {
    record.fields.reused = true;
    execution.remark(path, entry);
    return new Value(entry.output);
  }

  const { cacheKey } = execution.run.options;
  const output = await (step.cacheable && cacheKey !== undefined && place.marks !== null
    ? cached(place, cacheKey, { kind: step.kind, version: version ?? null, inputs: inputs() }, () => run(keySeed))
    : run(keySeed));
  if (record.fields.cached || (needsNote?.() ?? true))
    journal.note(place, { step: path, inputs: inputs(), output: output.encoded });
  return output;
}

async function cached(
  place: StepPlace,
  cacheKey: string,
  what: Record<string, Json>,
  run: () => Promise<Value>,
): Promise<Value> {
  // Marks stand in for indexes, so that an item still hits when others come or go before it.
  const where = {
    workflow: place.execution.run.workflow,
    step: place.path.replace(/\[\d+\]\//g, "[]/"),
    marks: place.marks,
  };
  const identity = { ...where, ...what };
  const { hash, output } = await perform(place, recall, { cacheKey, identity }, { bytes: wireBytes(identity) });
  // A fork is asked for in order to run its steps again.
  if (output !== undefined && place.scope.get(FORKED) === undefined) {
    place.record.fields.cached = true;
    return new Value(output);
  }
  const value = await run();
  // What has been paid for is kept even if the step is being cancelled.
  const shielded = { ...place, cancellation: place.execution.lifetime };
  await perform(shielded, remember, { cacheKey, hash, output: value.encoded }, { bytes: value.encoded.bytes });
  return value;
}
