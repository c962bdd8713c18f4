import { messageOf } from "../errors.js";
import { isRecord, type JsonObject } from "../json.js";
import type { Checked, Schema } from "../schema.js";
import { NOTHING, REVIVE, type Revivable, unrevive } from "./revive.js";
import { nodesOf, typesOf } from "./subschemas.js";

/**
 * The converters for a zod that does not implement Standard JSON Schema. A host supplies them, so that the interpreter
 * does not carry a zod of its own.
 */
export interface ZodConverters {
  /** `zodToJsonSchema`, of the package zod-to-json-schema. */
  v3(schema: never, options: object): unknown;
  /** zod's own `toJSONSchema`, for zod/mini and for zod before 4.2. */
  v4(schema: never, options: object): unknown;
}

/** What zod 3 and zod 4 say of a schema to libraries that are built on them. */
type Zod3Definition = { typeName: string; coerce?: boolean; effect?: { type: string } };
type Zod4 = {
  _zod: { def: { type: string; coerce?: boolean; in?: Zod4; keyType: Zod4; valueType: Zod4; values: unknown[] } };
};

type Describable = Partial<Zod4> & {
  meta?(): unknown;
  "~standard": { vendor?: string; jsonSchema?: { input(options: object): unknown } };
};

const TEXT_FORMS = {
  date: { type: "string", format: "date-time" },
  bigint: { type: "string", pattern: "^-?\\d+$" },
};

/** A schema that coerces makes the value itself, from more forms than one. */
const revived = (kind: Revivable, coerce?: boolean): JsonObject => (coerce ? {} : { [REVIVE]: kind });

function describeZod3(schema: Describable, converters: ZodConverters): unknown {
  const postProcess = (node: JsonObject | undefined, { typeName, coerce, effect }: Zod3Definition): unknown => {
    if (node === undefined) return node;
    const { maxItems: _arbitrary, ...unbounded } = node;
    const description = node.description;
    if (typeName === "ZodDate") return { description, ...TEXT_FORMS.date, ...revived("date", coerce) };
    if (typeName === "ZodBigInt") return { description, ...TEXT_FORMS.bigint, ...revived("bigint", coerce) };
    if (typeof node.const === "bigint") return { ...node, type: "string", ...revived("bigint") };
    // The converter writes a union of plain types as a list of them, in which only a bigint is an "integer".
    if (["ZodUnion", "ZodNullable"].includes(typeName) && !node.enum && typesOf(node).includes("integer")) {
      const bigint = { ...TEXT_FORMS.bigint, ...revived("bigint") };
      return { description, anyOf: typesOf(node).map((type) => (type === "integer" ? bigint : { type })) };
    }
    if (typeName === "ZodSet") return { ...node, ...revived("set") };
    if (typeName === "ZodMap") return { ...unbounded, ...revived("map") };
    return effect?.type === "preprocess" ? { ...node, [REVIVE]: NOTHING } : node;
  };
  // As zod 4 describes an input: only a strict object forbids other properties.
  const objects = { removeAdditionalStrategy: "strict", allowedAdditionalProperties: undefined };
  return converters.v3(schema as never, { ...objects, pipeStrategy: "input", strictUnions: true, postProcess });
}

/** `outer` has the sets and maps that hold this schema. */
function describeZod4(schema: Describable, converters: ZodConverters | undefined, outer: Zod4[]): JsonObject {
  function override({ zodSchema, jsonSchema }: { zodSchema: Zod4; jsonSchema: JsonObject }): void {
    const { type, coerce, in: before, keyType, valueType, values } = zodSchema._zod.def;
    // zod does not look into a set or a map, so its members are described apart, where no reference could reach.
    const member = (inner: Zod4): JsonObject => {
      const described = outer.includes(zodSchema)
        ? undefined
        : describeZod4(inner as Describable, converters, [...outer, zodSchema]);
      if (described !== undefined && nodesOf(described).every(({ $ref }) => $ref === undefined)) return described;
      throw new Error(`a ${type}'s members are recursive, or have an id. Use an array`);
    };
    if (type === "date" || type === "bigint") Object.assign(jsonSchema, TEXT_FORMS[type], revived(type, coerce));
    if (type === "set") {
      Object.assign(jsonSchema, { type: "array", uniqueItems: true, items: member(valueType) }, revived(type));
    }
    if (type === "map") {
      const pair = { type: "array", items: [member(keyType), member(valueType)], minItems: 2, maxItems: 2 };
      Object.assign(jsonSchema, { type: "array", items: pair }, revived(type));
    }
    if (type === "literal" && values.every((value) => typeof value === "bigint")) {
      delete jsonSchema.const;
      Object.assign(jsonSchema, { type: "string", enum: values.map(String) }, revived("bigint"));
    }
    // zod writes a set or a map that is a default as `{}`, and cannot write the bigint of a `catch` at all.
    if (jsonSchema[REVIVE] === "set" || jsonSchema[REVIVE] === "map") delete jsonSchema.default;
    if (jsonSchema.default !== undefined) jsonSchema.default = JSON.parse(JSON.stringify(jsonSchema.default, unrevive));
    // This is `z.preprocess`.
    if (before?._zod.def.type === "transform") jsonSchema[REVIVE] = NOTHING;
  }

  const libraryOptions = { unrepresentable: "any", override };
  const { jsonSchema } = schema["~standard"];
  if (jsonSchema !== undefined) return asJson(jsonSchema.input({ target: "draft-07", libraryOptions }));
  // Early releases of zod 4 keep descriptions in a registry of their own, which the converter's zod does not see.
  const registry = schema.meta && { metadata: { get: (each: Describable): unknown => each.meta?.() } };
  return asJson(converters?.v4(schema as never, { ...libraryOptions, ...registry, target: "draft-7", io: "input" }));
}

export function asJson(described: unknown): JsonObject {
  if (!isRecord(described)) throw new Error("it does not implement Standard JSON Schema");
  const { $schema: _, ...rest } = JSON.parse(JSON.stringify(described, unrevive)) as JsonObject;
  return rest;
}

/** Returns what a schema accepts, as JSON Schema for {@link shown} and {@link revive}, or why that cannot be said. */
export function describeSchema(given: Schema, converters: ZodConverters | undefined): Checked<JsonObject> {
  const schema = given as Describable;
  try {
    const { vendor, jsonSchema } = schema["~standard"];
    if (schema._zod !== undefined) return { value: describeZod4(schema, converters, []) };
    if (jsonSchema !== undefined) return { value: asJson(jsonSchema.input({ target: "draft-07" })) };
    return { value: asJson(vendor === "zod" && converters ? describeZod3(schema, converters) : undefined) };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

/** Returns the same, for a caller that can do without it. */
export function jsonSchemaOf(
  schema: Schema | undefined,
  converters: ZodConverters | undefined,
): JsonObject | undefined {
  const described = schema && describeSchema(schema, converters);
  return described?.problem === undefined ? described?.value : undefined;
}
