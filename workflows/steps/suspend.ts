import { RunError } from "../../contracts/errors.js";
import type { SuspendStep } from "../../contracts/steps.js";
import { describeValue } from "../../contracts/text.js";
import { evaluate, evaluateValue } from "../evaluate.js";
import { awaitEvent } from "../gates/await-event.js";
import type { StepPlace } from "../place.js";
import type { Value } from "../value.js";

async function keyOf({ key }: SuspendStep, place: StepPlace): Promise<string | undefined> {
  if (key === undefined) return undefined;
  const given: unknown = await evaluate(place, "key", key);
  if (typeof given === "string" || typeof given === "number") return String(given);
  throw new RunError("step_failed", `"key" must give a string or a number, but gave ${describeValue(given)}`);
}

export async function runSuspend(step: SuspendStep, place: StepPlace): Promise<Value> {
  const { on, timeoutMs, payloadSchema, output } = step;
  const { event, payload } = await awaitEvent(place, { on, key: await keyOf(step, place), timeoutMs, payloadSchema });
  return output === undefined
    ? payload
    : evaluateValue(place, "output", () => output({ event, payload: payload.read() }));
}
