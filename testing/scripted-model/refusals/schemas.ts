import { isRecord } from "../../../contracts/json.js";
import { fieldsOf, type RequestFields } from "../protocol.js";

/** Returns what is wrong with one node of a schema, with `false` for each rule that it keeps. */
type NodeRule = (node: RequestFields, root: RequestFields) => (string | false)[];

/** The keywords whose values are schemas by name, and those whose values are a schema or a list of them. */
const NAMED = ["properties", "patternProperties", "$defs", "definitions"];
const DIRECT = ["items", "prefixItems", "additionalProperties", "propertyNames", "anyOf", "oneOf", "allOf", "not"];

const COMBINATIONS = ["anyOf", "oneOf", "allOf"];

const FORMATS = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

function* nodesOf(node: unknown, place: string, named = NAMED): Iterable<[RequestFields, string]> {
  if (Array.isArray(node)) for (const [i, item] of node.entries()) yield* nodesOf(item, `${place}.${i}`, named);
  else if (isRecord(node)) {
    yield [node, place];
    for (const keyword of DIRECT) yield* nodesOf(node[keyword], `${place}.${keyword}`, named);
    for (const keyword of named) {
      for (const [name, inner] of Object.entries(fieldsOf(node[keyword]))) {
        yield* nodesOf(inner, `${place}.${keyword}.${name}`, named);
      }
    }
  }
}

/** Gives a reason for each node of a schema that breaks one of the rules. */
export function* outsideSubset(schema: unknown, place: string, ...rules: NodeRule[]): Iterable<string> {
  for (const [node, where] of nodesOf(schema, place)) {
    const faults = rules.flatMap((rule) => rule(node, fieldsOf(schema)));
    for (const fault of faults) if (fault) yield `Invalid schema at ${where}: ${fault}`;
  }
}

function resolve(reference: unknown, root: RequestFields): unknown {
  const [start, ...keys] = String(reference).split("/");
  const unescaped = keys.map((key) => decodeURIComponent(key).replaceAll("~1", "/").replaceAll("~0", "~"));
  return unescaped.reduce<unknown>((node, key) => Object(node)[key], start === "#" ? root : undefined);
}

function isRecursive(reference: unknown, root: RequestFields, followed: unknown[] = []): boolean {
  if (followed.includes(reference)) return true;
  return [...nodesOf(resolve(reference, root), "", ["properties"])].some(
    ([{ $ref }]) => $ref !== undefined && isRecursive($ref, root, [...followed, reference]),
  );
}

const hasType = ({ type }: RequestFields, wanted: string): boolean =>
  [type].flat().some((one) => String(one).toLowerCase() === wanted);

const namesOf = ({ properties }: RequestFields): string[] => Object.keys(fieldsOf(properties));

const requiredOf = ({ required }: RequestFields): string[] => (Array.isArray(required) ? required : []);

const forbid = (node: RequestFields, keywords: string[]): (string | false)[] =>
  keywords.map((keyword) => keyword in node && `'${keyword}' is not permitted`);

const otherFormat = ({ format }: RequestFields, formats: string[]): string | false =>
  format !== undefined && !formats.includes(String(format)) && `the format '${format}' is not supported`;

const open = (node: RequestFields): string | false =>
  hasType(node, "object") && node.additionalProperties !== false && "'additionalProperties' must be false";

export const resolvable: NodeRule = ({ $ref }, root) => [
  $ref !== undefined && resolve($ref, root) === undefined && `the reference ${$ref} leads nowhere`,
];

/** What Anthropic and OpenAI ask of any tool's input. The latter asks it of a strict reply too. */
export const plainObject: NodeRule = (node, root) => [
  ...(node === root
    ? [node.type !== "object" && "the root's type must be 'object'", ...forbid(node, COMBINATIONS)]
    : []),
  Array.isArray(node.items) && "'items' must be one schema, as in JSON Schema draft 2020-12",
];

export const anthropicToolInput: NodeRule = (node, root) =>
  (node === root ? namesOf(node) : []).map(
    (name) => !/^[\w.-]{1,64}$/.test(name) && `the property key '${name}' must match ^[a-zA-Z0-9_.-]{1,64}$`,
  );

/** What Anthropic can constrain a reply, or a strict tool's input, to. */
export const anthropicStrict: NodeRule = (node, root) => [
  ...forbid(node, ["oneOf", "not", "minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems"]),
  ...forbid(node, "anyOf" in node ? ["type", "properties"] : []),
  open(node),
  otherFormat(node, [...FORMATS, "uri"]),
  Number(node.minItems) > 1 && "'minItems' must be 0 or 1",
  Array.isArray(node.enum) && node.enum.some((value) => value instanceof Object) && "an enum holds only primitives",
  node.$ref !== undefined && isRecursive(node.$ref, root) && "recursive schemas are not supported",
];

export const openaiArrays: NodeRule = (node) => [
  hasType(node, "array") && node.items === undefined && "array schema missing items",
];

/** What OpenAI can constrain a reply, or a strict tool's input, to. */
export const openaiStrict: NodeRule = (node) => [
  ...forbid(node, ["oneOf", "allOf", "not", "if", "dependentRequired", "dependentSchemas"]),
  ...forbid(node, ["patternProperties", "propertyNames", "minProperties", "maxProperties"]),
  ...forbid(node, ["prefixItems", "contains", "uniqueItems"]),
  open(node),
  otherFormat(node, FORMATS),
  !["type", "anyOf", "$ref", "enum", "const"].some((keyword) => keyword in node) && "schema must have a 'type' key",
  ...namesOf(node).map((name) => !requiredOf(node).includes(name) && `'required' must include '${name}'`),
];

/** Gemini's `parameters` and `responseSchema` take a part of OpenAPI 3.0. Its fields for JSON Schema take more. */
export const geminiOpenApi: NodeRule = (node) => [
  ...forbid(node, ["$ref", "$defs", "definitions", "$schema", "additionalProperties", "propertyNames"]),
  ...forbid(node, ["const", "prefixItems", "exclusiveMinimum", "exclusiveMaximum"]),
  !["type", ...COMBINATIONS].some((keyword) => keyword in node) && "'type' must be specified",
  (Array.isArray(node.type) || Array.isArray(node.items)) && "'type' and 'items' cannot be lists",
  hasType(node, "array") && node.items === undefined && "'items' is missing",
  hasType(node, "object") && namesOf(node).length === 0 && "'properties' should be non-empty for OBJECT type",
  !hasType(node, "object") && namesOf(node).length > 0 && "'properties' is only allowed for OBJECT type",
  Array.isArray(node.enum) && node.enum.some((value) => typeof value !== "string") && "an enum holds only strings",
  ...requiredOf(node).map((name) => !namesOf(node).includes(name) && `the required property '${name}' is not defined`),
];
