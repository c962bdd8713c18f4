import type { JsonObject } from "../../contracts/json.js";
import { describeSchema } from "../../contracts/json-schema/describe.js";
import { reviverOf, shown } from "../../contracts/json-schema/revive.js";
import { type Checked, check, type Schema } from "../../contracts/schema.js";
import type { RunContext } from "../context.js";
import { limitedSchema } from "../evaluate.js";

export function described(ctx: RunContext, schema: Schema | undefined): JsonObject | undefined {
  const description = schema && describeSchema(schema, ctx.execution.host.zodConverters);
  return description?.problem === undefined ? description?.value : undefined;
}

/**
 * Returns the JSON Schema of what an agent is to write. A schema that has none is only checked, with a warning, since
 * the prompt may say what it wants.
 */
export function showSchema(ctx: RunContext, field: string, schema: Schema | undefined): JsonObject | undefined {
  if (schema === undefined) return undefined;
  const description = describeSchema(schema, ctx.execution.host.zodConverters);
  if (description.problem === undefined) return shown(description.value);
  ctx.execution.log("warn", `${field} is checked, but the agent is not shown it: ${description.problem}`, ctx.path);
  return undefined;
}

/** Checks the JSON of an agent's reply against its step's `outputSchema`, with dates and the like revived. */
export async function checkReply(ctx: RunContext, schema: Schema, json: unknown): Promise<Checked<unknown>> {
  const limited = limitedSchema(ctx, "outputSchema", schema);
  const revived = await check(reviverOf(described(ctx, schema)), json, "output");
  if (revived.problem === undefined) return check(limited, revived.value, "output");
  // A `catch` or a `preprocess` may still take what cannot be revived.
  const checked = await check(limited, json, "output");
  return checked.problem === undefined ? checked : revived;
}
