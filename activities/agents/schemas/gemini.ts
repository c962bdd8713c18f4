// Gemini takes a subset of OpenAPI's schemas, in which every value has one type, an object lists its properties, an
// enum holds strings, and nothing is recursive. A mixed enum or a list of types becomes a union. A constraint goes into
// the description. A part that has no such form at all is asked for as a string of JSON, and parsed when it comes back.
import { isRecord, type Json, type JsonObject } from "../../../contracts/json.js";
import { listOf, mapValues, objectOf, resolve, rewrite, typesOf } from "../../../contracts/json-schema/subschemas.js";
import { describeInstead, type Form, normalize, withNote } from "./normalize.js";

/** The keywords that Gemini is sent for each type. The AI SDK silently drops the rest, `minimum` among them. */
const KEPT: Record<string, string[]> = {
  object: ["properties", "required"],
  array: ["items"],
  string: ["enum", "format", "minLength"],
};

/** References are written out in place, and the AI SDK refuses a schema that grows very large by that. */
const MOST_EXPANSIONS = 100;

const NULL = { type: "null" };

function parseText(value: Json): Json {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

const typeOfValue = (value: Json): string => (value === null ? "null" : typeof value);

/** Returns the alternatives of a union, however it is written. Any other schema has none. */
function alternativesOf(node: JsonObject): JsonObject[] {
  const { anyOf, oneOf, description: _description, ...rest } = node;
  if ((anyOf ?? oneOf) !== undefined && node.type === undefined) return listOf(anyOf ?? oneOf).map(objectOf);
  if (Array.isArray(node.enum) && typeof node.type !== "string") {
    const values = node.enum;
    const types = [...new Set(values.map(typeOfValue))];
    return types.map((type) => ({ type, enum: values.filter((value) => typeOfValue(value) === type) }));
  }
  return Array.isArray(node.type) ? typesOf(node).map((type) => ({ ...rest, type })) : [];
}

/** Leaves out what zod adds that would only lengthen a description. */
function withoutNoise(node: JsonObject): JsonObject {
  const isNoise = ([keyword, value]: [string, Json]): boolean =>
    (keyword === "pattern" && "format" in node) ||
    (keyword === "additionalProperties" && value === false) ||
    (/^m..imum$/.test(keyword) && Math.abs(Number(value)) === Number.MAX_SAFE_INTEGER);
  return Object.fromEntries(Object.entries(node).filter((entry) => !isNoise(entry)));
}

function inSubset(node: JsonObject): JsonObject {
  const kept = ["type", "description", ...(KEPT[String(node.type)] ?? [])];
  return describeInstead(withoutNoise(node), (keyword) =>
    keyword === "format" ? node.format !== "date-time" : !kept.includes(keyword),
  );
}

/** Returns a part of `root` as a schema of its own, with what it refers to. */
function standalone(part: JsonObject, root: JsonObject): JsonObject {
  const rerooted = (schema: JsonObject): JsonObject =>
    rewrite(schema, (node) => (node.$ref === "#" ? { ...node, $ref: "#/$defs/$root" } : node));
  const { $defs, ...top } = rerooted(root);
  return normalize({ ...rerooted(part), $defs: { ...objectOf($defs), $root: top } });
}

class Converter {
  private expansions = 0;

  constructor(private readonly root: JsonObject) {}

  /** `open` has the references that are being written out, around this node. */
  convert(given: JsonObject, open: Json[]): Form {
    const { $ref, $defs: _defs, const: constant, ...rest } = given;
    const node = constant === undefined ? rest : { ...rest, enum: [constant] };
    if ($ref !== undefined) {
      if (open.includes($ref) || ++this.expansions > MOST_EXPANSIONS) return this.text(given);
      return this.convert({ ...resolve(this.root, $ref), ...node }, [...open, $ref]);
    }
    const alternatives = alternativesOf(node);
    if (alternatives.length > 0) return this.union(node, alternatives, open);
    if (node.type === "object") return this.object(node, open);
    if (node.type === "array") return this.array(node, open);
    const isScalar = ["string", "number", "integer", "boolean"].includes(String(node.type));
    return isScalar ? { schema: inSubset(node) } : this.text(node);
  }

  private text({ description, ...node }: JsonObject): Form {
    const whole = JSON.stringify(standalone(node, this.root));
    const matching = whole === "{}" ? "" : ` that matches ${whole}`;
    const schema = withNote({ type: "string", ...(description && { description }) }, `A string of JSON${matching}`);
    return { schema, decode: parseText };
  }

  private union(node: JsonObject, alternatives: JsonObject[], open: Json[]): Form {
    const others = alternatives.filter(({ type }) => type !== "null");
    const forms = others.map((alternative) => this.convert(alternative, open));
    // With several alternatives, it could not be told which one's strings to parse.
    if (forms.length === 0 || (forms.length > 1 && forms.some(({ decode }) => decode))) return this.text(node);
    // Gemini allows nothing beside `anyOf`.
    const schemas = forms
      .flatMap(({ schema }) => (schema.anyOf === undefined ? [schema] : listOf(schema.anyOf).map(objectOf)))
      .map((schema) => (schema.type === "null" ? schema : withNote(schema, node.description)));
    if (others.length < alternatives.length) schemas.push(NULL);
    return { schema: schemas.length === 1 ? objectOf(schemas[0]) : { anyOf: schemas }, decode: forms[0]?.decode };
  }

  private object(node: JsonObject, open: Json[]): Form {
    const names = Object.keys(objectOf(node.properties));
    const isRecordToo = Object.keys(objectOf(node.additionalProperties)).length > 0 || "patternProperties" in node;
    if (names.length === 0 || isRecordToo) return this.text(node);
    const required = listOf(node.required);
    if (required.some((name) => !names.includes(String(name)))) return this.text(node);
    const forms = mapValues(objectOf(node.properties), (property) => this.convert(objectOf(property), open));
    const schema = inSubset({ ...node, properties: mapValues(forms, (form) => form.schema) });
    if (!Object.values(forms).some(({ decode }) => decode)) return { schema };
    const decodeMember = (member: Json, name: string): Json => {
      const decode = forms[name]?.decode;
      return decode === undefined ? member : decode(member);
    };
    return { schema, decode: (value) => (isRecord(value) ? mapValues(value as JsonObject, decodeMember) : value) };
  }

  private array(node: JsonObject, open: Json[]): Form {
    if (node.prefixItems !== undefined) return this.text(node);
    const { schema: items, decode } = this.convert(objectOf(node.items), open);
    return {
      schema: inSubset({ ...node, items }),
      decode: decode && ((value) => (Array.isArray(value) ? value.map(decode) : value)),
    };
  }
}

/** Returns Gemini's form of a normalized schema. */
export const toGeminiForm = (root: JsonObject): Form => new Converter(root).convert(root, ["#"]);

/** Returns Gemini's form of a function's parameters, which must be an object even if only a string can hold them. */
export function toGeminiParameters(root: JsonObject): Form {
  const isEmpty = "properties" in root && Object.keys(objectOf(root.properties)).length === 0;
  if (isEmpty && !root.additionalProperties) return { schema: { type: "object", properties: {} } };
  const form = toGeminiForm(root);
  if (form.schema.type === "object") return form;
  return {
    schema: { type: "object", properties: { arguments_json: form.schema }, required: ["arguments_json"] },
    decode: (value) => parseText(objectOf(value).arguments_json ?? value),
  };
}
