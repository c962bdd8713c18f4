import { isRecord, type Json, type JsonObject } from "../json.js";

// The keywords of drafts 7 and 2020-12 that hold schemas. Any other, such as `default`, holds data that may only look
// like one.
const DIRECT = new Set(
  `items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties propertyNames
   allOf anyOf oneOf not if then else`.split(/\s+/),
);
const BY_NAME = new Set(["properties", "patternProperties", "dependentSchemas", "definitions", "$defs"]);

export const isObjectSchema = (schema: Json | undefined): schema is JsonObject => isRecord(schema);

/** Returns a keyword's value if it is a list, and otherwise an empty one. */
export const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

/** Returns a keyword's value if it is an object, and otherwise an empty one. */
export const objectOf = (value: Json | undefined): JsonObject => (isObjectSchema(value) ? value : {});

/** Whether a schema is `{ not: {} }`, which no JSON fits. zod/v3 says so that a value may be `undefined`. */
export const isNever = (schema: Json): boolean => JSON.stringify(objectOf(schema).not) === "{}";

export const typesOf = ({ type }: JsonObject): Json[] => (type === undefined ? [] : [type].flat());

export const mapValues = <T, U>(object: Record<string, T>, map: (value: T, key: string) => U): Record<string, U> =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));

/** Returns a copy of a schema in which `map` has replaced each of the schemas directly inside it. */
export function mapSubschemas(schema: JsonObject, map: (subschema: JsonObject) => JsonObject): JsonObject {
  const one = (value: Json): Json => (isObjectSchema(value) ? map(value) : value);
  return mapValues(schema, (value, keyword) => {
    if (BY_NAME.has(keyword)) return mapValues(objectOf(value), one);
    if (!DIRECT.has(keyword)) return value;
    return Array.isArray(value) ? value.map(one) : one(value);
  });
}

/** Rewrites a schema and all the schemas in it, innermost first. It does not follow references. */
export function rewrite(schema: JsonObject, change: (node: JsonObject) => JsonObject): JsonObject {
  return change(mapSubschemas(schema, (subschema) => rewrite(subschema, change)));
}

/** Returns a schema and all the schemas in it. */
export function nodesOf(schema: JsonObject): JsonObject[] {
  const nodes: JsonObject[] = [];
  rewrite(schema, (node) => {
    nodes.push(node);
    return node;
  });
  return nodes;
}

export const isPointer = (ref: Json | undefined): ref is string => typeof ref === "string" && /^#(\/|$)/.test(ref);

/** A pointer in a URI is percent-encoded, but zod writes names as they are, a stray `%` included. */
function keyOf(segment: string): string {
  const key = segment.replaceAll("~1", "/").replaceAll("~0", "~");
  try {
    return decodeURIComponent(key);
  } catch {
    return key;
  }
}

/** Returns the part of `root` that a reference such as `#/definitions/Node` points to, if there is one. */
export function resolve(root: JsonObject, ref: Json | undefined): JsonObject | undefined {
  if (!isPointer(ref)) return undefined;
  let found: Json | undefined = root;
  for (const key of ref.split("/").slice(1).map(keyOf)) {
    found = Object.hasOwn(Object(found), key) ? (found as JsonObject)[key] : undefined;
  }
  return isObjectSchema(found) ? found : undefined;
}

/** Returns a schema for `{ [key]: value }`, given the value's. References are rewritten to point where they did. */
export function wrapSchema(key: string, schema: JsonObject): JsonObject {
  const { definitions, $defs, ...inner } = rewrite(schema, (node) =>
    isPointer(node.$ref) && !/^#\/(definitions|\$defs)\//.test(node.$ref)
      ? { ...node, $ref: `#/properties/${key}${node.$ref.slice(1)}` }
      : node,
  );
  return {
    type: "object",
    properties: { [key]: inner },
    required: [key],
    ...(definitions && { definitions }),
    ...($defs && { $defs }),
  };
}
