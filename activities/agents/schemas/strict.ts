// Anthropic and OpenAI can constrain a reply to a schema, token by token, if the schema is in a subset of JSON Schema.
// Both functions take a normalized schema.
import type { JsonObject } from "../../../contracts/json.js";
import { listOf, nodesOf, objectOf, rewrite, typesOf } from "../../../contracts/json-schema/subschemas.js";
import { describeInstead } from "./normalize.js";

/** Keywords that give a value its shape, and that neither provider has. */
const SHAPING = ["prefixItems", "allOf", "patternProperties", "if", "dependentSchemas"];

const OPENAI_KEYWORDS = new Set(
  `type description title enum const anyOf $ref $defs properties required additionalProperties items minItems maxItems
   pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`.split(/\s+/),
);
const OPENAI_FORMATS = new Set("date-time time date duration email hostname ipv4 ipv6 uuid".split(" "));

const isObject = (node: JsonObject): boolean => typesOf(node).includes("object");

/** Whether a decoder could follow this node to every value that it allows. */
function isClosed(node: JsonObject): boolean {
  if (SHAPING.some((keyword) => keyword in node)) return false;
  const values = [...listOf(node.enum), node.const ?? null];
  if (values.some((value) => typeof value === "object" && value !== null)) return false;
  if ("anyOf" in node || "oneOf" in node) return !("type" in node);
  if (!isObject(node)) return ["type", "enum", "const", "$ref"].some((keyword) => keyword in node);
  const properties = Object.values(objectOf(node.properties));
  const described = "properties" in node && properties.every((property) => typeof property === "object");
  return described && !node.additionalProperties;
}

/** Whether a schema says what every value in it is: it has no `{}`, no record and no tuple. */
export const isClosedSchema = (schema: JsonObject): boolean => nodesOf(schema).every(isClosed);

/** Returns the schema as OpenAI's strict mode takes it, unless that would forbid a value that the schema allows. */
export function toStrictSchema(schema: JsonObject): JsonObject | undefined {
  const hasOptional = (node: JsonObject): boolean =>
    Object.keys(objectOf(node.properties)).some((name) => !listOf(node.required).includes(name));
  if (!isClosedSchema(schema) || nodesOf(schema).some(hasOptional)) return undefined;
  const strict = rewrite(schema, ({ oneOf, ...given }) => {
    if (given.$ref !== undefined) return { $ref: given.$ref };
    const node: JsonObject = { ...given, ...(oneOf && { anyOf: oneOf }) };
    if (isObject(node)) Object.assign(node, { required: node.required ?? [], additionalProperties: false });
    return describeInstead(node, (keyword) => {
      if (keyword === "format") return !OPENAI_FORMATS.has(String(node.format));
      // OpenAI's regular expressions have no lookaround.
      if (keyword === "pattern") return /\(\?<?[=!]/.test(String(node.pattern));
      return !OPENAI_KEYWORDS.has(keyword);
    });
  });
  return nodesOf(strict).every((node) => ["type", "anyOf", "$ref"].some((key) => key in node)) ? strict : undefined;
}
