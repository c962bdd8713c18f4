// An agent step's schemas are part of the identity by which the journal and the cache know it, and Perdure 0.1.0
// described some schemas differently: a date as `{}`, and zod/v3 not at all. What it stored is under those descriptions.
import { isRecord, type JsonObject } from "../json.js";
import type { Checked, Schema } from "../schema.js";
import { asJson, describeSchema, type ZodConverters } from "./describe.js";
import { FORMER } from "./revive.js";

/** Returns a schema as 0.1.0 described it, if it did. */
export function formerlyShown(schema: Schema | undefined): JsonObject | undefined {
  const { jsonSchema } = (schema?.["~standard"] ?? {}) as { jsonSchema?: { input(options: object): unknown } };
  try {
    const described = asJson(jsonSchema?.input({ target: "draft-07", libraryOptions: { unrepresentable: "any" } }));
    const { [FORMER]: former = described } = described;
    return isRecord(former) ? former : undefined;
  } catch {
    return undefined;
  }
}

/** Describes a schema that stays in Node, for what stands in for it in the sandbox. */
export function describeForStandIn(schema: Schema, converters: ZodConverters | undefined): Checked<JsonObject> {
  const described = describeSchema(schema, converters);
  const former = formerlyShown(schema) ?? null;
  if (described.problem !== undefined || JSON.stringify(former) === JSON.stringify(described.value)) return described;
  return { value: { ...described.value, [FORMER]: former } };
}
