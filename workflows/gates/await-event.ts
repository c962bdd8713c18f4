import { RunError } from "../../contracts/errors.js";
import type { ResumeEvent } from "../../contracts/gates.js";
import { check, type Schema } from "../../contracts/schema.js";
import { listChoices } from "../../contracts/text.js";
import { decodeValue } from "../../contracts/values.js";
import type { Selector } from "../../definition/step.js";
import type { RunContext } from "../context.js";
import { limitedSchema } from "../evaluate.js";
import { Value } from "../value.js";
import type { GateSpec } from "./gates.js";
import { selectTimeout } from "./terms.js";

export interface Expectation extends Pick<GateSpec<unknown>, "key" | "prompt"> {
  on: readonly string[];
  timeoutMs?: number | Selector<number>;
  payloadSchema?: Schema;
}

export interface ReceivedEvent {
  event: string;
  payload: Value;
}

/** Opens a gate at `ctx.path` that waits for an event. Throws `suspend_timeout` when its time runs out. */
export async function awaitEvent(
  ctx: RunContext,
  { payloadSchema, on, timeoutMs: given, ...expectation }: Expectation,
): Promise<ReceivedEvent> {
  const timeoutMs = typeof given === "function" ? await selectTimeout(ctx, given) : given;
  const received = await ctx.execution.gates.wait<ReceivedEvent>(ctx, {
    ...expectation,
    timeoutMs,
    kind: "suspend",
    on: [...on],
    async accept(answer) {
      const { event, payload } = answer as ResumeEvent;
      const schema = limitedSchema(ctx, "payloadSchema", payloadSchema);
      const checked = await check(schema, payload === undefined ? undefined : decodeValue(payload), "payload");
      return checked.problem === undefined ? { value: { event, payload: Value.of(checked.value, "input") } } : checked;
    },
  });
  if (received !== undefined) return received;
  throw new RunError("suspend_timeout", `no event came within ${timeoutMs} ms. It listened for: ${listChoices(on)}`);
}
