import type { JsonObject } from "../../contracts/json.js";
import { describeSchema, jsonSchemaOf } from "../../contracts/json-schema/describe.js";
import { revive, shown } from "../../contracts/json-schema/revive.js";
import { type Checked, check, type Schema } from "../../contracts/schema.js";
import type { RunContext } from "../context.js";
import { limitedSchema } from "../evaluate.js";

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
  const { value, problem } = revive(jsonSchemaOf(schema, ctx.execution.host.zodConverters), json, "output");
  const checked = await check(limitedSchema(ctx, "outputSchema", schema), value, "output");
  return checked.problem === undefined || problem === undefined ? checked : { problem };
}
