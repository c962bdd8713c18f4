import type { Json, JsonObject } from "../../../contracts/json.js";
import {
  isNever,
  isObjectSchema,
  isPointer,
  listOf,
  mapSubschemas,
  resolve,
  typesOf,
} from "../../../contracts/json-schema/subschemas.js";

/** A schema as one provider takes it. */
export interface Form {
  schema: JsonObject;
  /** Turns a value of this form into one of the original schema. Absent if they are the same. */
  decode?: (value: Json) => Json;
}

/**
 * Merges an `allOf` or an `anyOf` of one into its parent. zod puts a reference in the first, since draft 7 ignores what
 * stands beside a `$ref`. zod/v3 puts an optional value in the second, beside an alternative that nothing fits.
 */
function flattened(node: JsonObject): JsonObject {
  const { ["allOf" in node ? "allOf" : "anyOf"]: parts, ...rest } = node;
  const [only, second] = listOf(parts).filter((part) => "allOf" in node || !isNever(part));
  const lone = isObjectSchema(only) && second === undefined && Object.keys(only).every((key) => !(key in rest));
  return lone ? flattened({ ...only, ...rest }) : node;
}

/** Writes a tuple as draft 2020-12 does, and gives every array `items`, without which OpenAI refuses it. */
function withItems(node: JsonObject): JsonObject {
  if (Array.isArray(node.items)) {
    const { items: prefixItems, additionalItems: items = {}, ...rest } = node;
    return withItems({ ...rest, prefixItems, items });
  }
  if (!typesOf(node).includes("array") || isObjectSchema(node.items)) return node;
  return { ...node, items: {}, ...(node.items === false && { maxItems: listOf(node.prefixItems).length }) };
}

/**
 * Returns a schema of the same meaning in the form that providers agree on. That is draft 2020-12, with a root that is
 * no reference, and with every reference pointing to the root or into its `$defs`.
 */
export function normalize(root: JsonObject): JsonObject {
  const names = new Map<JsonObject, string>();
  const defined: [string, Json][] = [];

  function refer(ref: string, target: JsonObject): string {
    if (target === root) return "#";
    let name = names.get(target);
    if (name === undefined) {
      const stem = ref.slice(ref.lastIndexOf("/") + 1).replace(/\W/g, "_");
      name = stem;
      for (let n = 2; [...names.values()].includes(name); n++) name = `${stem}_${n}`;
      names.set(target, name);
      defined.push([name, convert(target)]);
    }
    return `#/$defs/${name}`;
  }

  function convert(given: JsonObject): JsonObject {
    const { $ref, definitions: _definitions, $defs: _defs, $schema: _schema, $id: _id, ...own } = flattened(given);
    const node = withItems(mapSubschemas(own, convert));
    const target = resolve(root, $ref);
    // A provider cannot follow a reference to anything else, and may refuse the request for it.
    return isPointer($ref) && target !== undefined ? { $ref: refer($ref, target), ...node } : node;
  }

  const { $ref, ...beside } = flattened(root);
  const schema = convert({ ...resolve(root, $ref), ...beside });
  return defined.length === 0 ? schema : { ...schema, $defs: Object.fromEntries(defined) };
}

/** Takes keywords out of a schema and says them in its description, which a model reads though no provider enforces it. */
export function describeInstead(node: JsonObject, moved: (keyword: string) => boolean): JsonObject {
  const entries = Object.entries(node);
  const told = entries.filter(([keyword]) => moved(keyword));
  if (told.length === 0) return node;
  return withNote(
    Object.fromEntries(entries.filter(([keyword]) => !moved(keyword))),
    `JSON Schema: ${JSON.stringify(Object.fromEntries(told))}`,
  );
}

export const withNote = (node: JsonObject, note: Json | undefined): JsonObject =>
  note === undefined ? node : { ...node, description: [node.description, note].filter(Boolean).join("\n") };
