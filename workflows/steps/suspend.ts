import type { SuspendStep } from "../../definition/kinds/suspend.js";
import { reuseOrRun } from "../calls/reuse-or-run.js";
import { read } from "../calls/stored-values.js";
import { nonCancellable, type StepContext } from "../context.js";
import { evaluate, evaluateValue, wrongResult } from "../evaluate.js";
import { awaitEvent } from "../gates/await-event.js";
import { Value } from "../value.js";

async function keyOf({ key }: SuspendStep, ctx: StepContext): Promise<string | undefined> {
  if (key === undefined) return undefined;
  const given: unknown = await evaluate(ctx, "key", key);
  if (typeof given === "string" || typeof given === "number") return String(given);
  throw wrongResult("key", "a string or a number", given);
}

export async function runSuspend(step: SuspendStep, ctx: StepContext): Promise<Value> {
  const { on, timeoutMs, payloadSchema, output } = step;
  const { key } = ctx.frame?.recall<{ key?: string }>() ?? { key: await keyOf(step, ctx) };
  ctx.frame?.keep({ key });
  const received = await reuseOrRun(
    ctx,
    step,
    () => ({ on: [...on], key: key ?? null }),
    async () => Value.record(await awaitEvent(ctx, { on, key, timeoutMs, payloadSchema })),
  );
  // The event has been taken, so the step must end, or the event would be neither used nor held.
  const ending = nonCancellable(ctx);
  const { event, payload } = (await read(ending, received)) as { event: string; payload: unknown };
  return output === undefined ? Value.of(payload) : evaluateValue(ending, "output", () => output({ event, payload }));
}
