import { RunError } from "../../contracts/errors.js";
import type { SuspendStep } from "../../contracts/steps.js";
import { describeValue } from "../../contracts/text.js";
import { remembered } from "../calls/remembered.js";
import { read } from "../calls/stored-values.js";
import { evaluate, evaluateValue } from "../evaluate.js";
import { awaitEvent } from "../gates/await-event.js";
import type { StepPlace } from "../place.js";
import { Value } from "../value.js";

async function keyOf({ key }: SuspendStep, place: StepPlace): Promise<string | undefined> {
  if (key === undefined) return undefined;
  const given: unknown = await evaluate(place, "key", key);
  if (typeof given === "string" || typeof given === "number") return String(given);
  throw new RunError("step_failed", `"key" must give a string or a number, but gave ${describeValue(given)}`);
}

export async function runSuspend(step: SuspendStep, place: StepPlace): Promise<Value> {
  const { on, timeoutMs, payloadSchema, output } = step;
  const key = await keyOf(step, place);
  const received = await remembered(
    place,
    step,
    () => ({ on: [...on], key: key ?? null }),
    async () => {
      const { event, payload } = await awaitEvent(place, { on, key, timeoutMs, payloadSchema });
      return Value.object([
        ["event", Value.of(event)],
        ["payload", payload],
      ]);
    },
  );
  const { event, payload } = (await read(place, received)) as { event: string; payload: unknown };
  return output === undefined ? Value.of(payload) : evaluateValue(place, "output", () => output({ event, payload }));
}
