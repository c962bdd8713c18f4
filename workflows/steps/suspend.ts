import { RunError } from "../../contracts/errors.js";
import { describeValue } from "../../contracts/text.js";
import type { SuspendStep } from "../../definition/kinds/suspend.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import { read } from "../calls/stored-values.js";
import type { StepContext } from "../context.js";
import { evaluate, evaluateValue } from "../evaluate.js";
import { awaitEvent } from "../gates/await-event.js";
import { Value } from "../value.js";

async function keyOf({ key }: SuspendStep, ctx: StepContext): Promise<string | undefined> {
  if (key === undefined) return undefined;
  const given: unknown = await evaluate(ctx, "key", key);
  if (typeof given === "string" || typeof given === "number") return String(given);
  throw new RunError("step_failed", `"key" must give a string or a number, but gave ${describeValue(given)}`);
}

export async function runSuspend(step: SuspendStep, ctx: StepContext): Promise<Value> {
  const { on, timeoutMs, payloadSchema, output } = step;
  const key = await keyOf(step, ctx);
  const received = await reuseOrRun(
    ctx,
    step,
    () => ({ on: [...on], key: key ?? null }),
    async () => {
      const { event, payload } = await awaitEvent(ctx, { on, key, timeoutMs, payloadSchema });
      return Value.object([
        ["event", Value.of(event)],
        ["payload", payload],
      ]);
    },
  );
  const { event, payload } = (await read(ctx, received)) as { event: string; payload: unknown };
  return output === undefined ? Value.of(payload) : evaluateValue(ctx, "output", () => output({ event, payload }));
}
