import { dereference, format, type Schema } from "@cfworker/json-schema";
import { messageOf } from "../contracts/errors.js";
import { isRecord, type JsonObject } from "../contracts/json.js";
import { anything, flag, listOf, oneOf, type Rule, type Rules, refined, rule } from "../contracts/rules.js";
import { validatorOf } from "./compile/json-schema.js";
import { nearest, quoted, suggest } from "./problems.js";
import { chosen, mapping, mappingOf, refused, refuseIf, string, wholeNumber } from "./rules.js";

const number = rule("a number", (value) => typeof value === "number");
const typeName = oneOf("object", "array", "string", "number", "integer", "boolean", "null");

const regex = refined(string, (pattern: string, walker) => {
  try {
    return new RegExp(pattern, "u");
  } catch (error) {
    return walker.error(messageOf(error));
  }
});

const schemaShape = rule("a JSON Schema, such as { type: string }", (value) => isRecord(value) || flag.holds(value));

// The validator ignores keywords that it does not know, and `requird` must not mean that nothing is required.
const subschema = refined(schemaShape, (schema: object | boolean, walker) => {
  for (const [key, given] of Object.entries(schema)) {
    if (Object.hasOwn(keywords, key)) walker.checkAt(key, keywords[key] as Rule, given);
    else if (!key.startsWith("x-")) {
      const meant = nearest(key, Object.keys(keywords));
      const advice = meant
        ? `Did you mean "${meant}"?`
        : 'Fields go under "properties", and your own keywords start with "x-"';
      walker.error(`is not a keyword of JSON Schema. ${advice}`, key);
    }
  }
  return schema;
});

const each = (rule: Rule, names: string): Rules => Object.fromEntries(names.split(" ").map((name) => [name, rule]));

const keywords: Rules = {
  ...each(subschema, "items contains additionalProperties propertyNames unevaluatedItems unevaluatedProperties"),
  ...each(subschema, "not if then else contentSchema"),
  ...each(listOf(subschema, 1), "allOf anyOf oneOf prefixItems"),
  ...each(mappingOf(subschema), "properties $defs definitions dependentSchemas"),
  ...each(wholeNumber(0), "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties"),
  ...each(number, "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
  ...each(flag, "uniqueItems deprecated readOnly writeOnly"),
  ...each(string, "$schema $id $ref $anchor $comment title description contentEncoding contentMediaType"),
  ...each(anything, "const default example examples"),
  ...each(refused("Perdure does not follow dynamic references. Use $ref"), "$dynamicRef $dynamicAnchor"),
  nullable: refused('is not a keyword of JSON Schema. List the types instead, as in [string, "null"]'),
  enum: listOf(anything, 1),
  required: listOf(string),
  dependentRequired: mappingOf(listOf(string)),
  pattern: regex,
  patternProperties: mappingOf(subschema, regex),
  type: refuseIf(
    (value) => [value].flat().includes(null),
    'YAML reads a bare null as no value. Write "null"',
    chosen((value) => (Array.isArray(value) ? listOf(typeName, 1) : typeName)),
  ),
  format: refined(string, (name: string, walker) => {
    if (Object.hasOwn(format, name)) return;
    const message = `the format ${quoted(name)} is not checked. ${suggest(name, Object.keys(format), "Formats")}`;
    walker.report({ kind: "warning", message });
  }),
};

/** A JSON Schema, draft 2020-12, that refers to no other document. It is kept whole, or not at all. */
export const jsonSchema = refined(mapping, (value: JsonObject, walker) => {
  const before = walker.problems.length;
  walker.check(subschema, value);
  if (walker.problems.slice(before).some(({ kind }) => kind !== "warning")) return undefined;
  try {
    const lookup = dereference(JSON.parse(JSON.stringify(value)) as Schema);
    for (const schema of new Set(Object.values(lookup))) {
      if (typeof schema === "boolean" || schema.__absolute_ref__ === undefined) continue;
      if (lookup[schema.__absolute_ref__] === undefined) {
        return walker.error(`the $ref ${quoted(schema.$ref ?? "")} names nothing in this schema, and none is fetched`);
      }
    }
    // A $ref that leads straight back to itself would overflow the stack of every run.
    validatorOf(value)({});
    return value;
  } catch (error) {
    return walker.error(error instanceof RangeError ? "its $refs go round in a circle" : messageOf(error));
  }
});
