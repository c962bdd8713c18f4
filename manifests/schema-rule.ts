import { dereference, format, type Schema } from "@cfworker/json-schema";
import { messageOf } from "../contracts/errors.js";
import { isRecord, type JsonObject } from "../contracts/json.js";
import { inspector } from "./compile/json-schema.js";
import { nearest, quoted, suggest } from "./problems.js";
import {
  anything,
  boolean,
  type Fields,
  integer,
  listOf,
  mapping,
  mappingOf,
  must,
  oneOf,
  type Rule,
  refused,
  string,
} from "./rules.js";

const number = must("a number", (value) => typeof value === "number");
const typeName = oneOf("object", "array", "string", "number", "integer", "boolean", "null");

const regex: Rule = (value, at, report) => {
  try {
    return string(value, at, report) === undefined ? undefined : new RegExp(value as string, "u");
  } catch (error) {
    return report.error(at, messageOf(error));
  }
};

// The validator passes over what it does not know, and `requird` must not mean that nothing is required.
const subschema: Rule = (value, at, report) => {
  if (typeof value === "boolean") return value;
  if (!isRecord(value)) return must("a JSON Schema, such as { type: string }", isRecord)(value, at, report);
  for (const [key, given] of Object.entries(value)) {
    if (Object.hasOwn(keywords, key)) keywords[key]?.(given, [...at, key], report);
    else if (!key.startsWith("x-")) {
      const meant = nearest(key, Object.keys(keywords));
      const advice = meant
        ? `Did you mean "${meant}"?`
        : 'Fields go under "properties", and your own keywords start with "x-"';
      report.error([...at, key], `is not a keyword of JSON Schema. ${advice}`);
    }
  }
  return value;
};

const each = (rule: Rule, names: string): Fields => Object.fromEntries(names.split(" ").map((name) => [name, rule]));

const keywords: Fields = {
  ...each(subschema, "items contains additionalProperties propertyNames unevaluatedItems unevaluatedProperties"),
  ...each(subschema, "not if then else contentSchema"),
  ...each(listOf(subschema, 1), "allOf anyOf oneOf prefixItems"),
  ...each(mappingOf(subschema), "properties $defs definitions dependentSchemas"),
  ...each(integer(0), "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties"),
  ...each(number, "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
  ...each(boolean, "uniqueItems deprecated readOnly writeOnly"),
  ...each(string, "$schema $id $ref $anchor $comment title description contentEncoding contentMediaType"),
  ...each(anything, "const default example examples"),
  ...each(refused("Perdure does not follow dynamic references. Use $ref"), "$dynamicRef $dynamicAnchor"),
  nullable: refused('is not a keyword of JSON Schema. List the types instead, as in [string, "null"]'),
  enum: listOf(anything, 1),
  required: listOf(string),
  dependentRequired: mappingOf(listOf(string)),
  pattern: regex,
  patternProperties(value, at, report) {
    for (const pattern of isRecord(value) ? Object.keys(value) : []) regex(pattern, [...at, pattern], report);
    return mappingOf(subschema)(value, at, report);
  },
  type(value, at, report) {
    if ([value].flat().includes(null)) return report.error(at, 'YAML reads a bare null as no value. Write "null"');
    return (Array.isArray(value) ? listOf(typeName, 1) : typeName)(value, at, report);
  },
  format(value, at, report) {
    if (string(value, at, report) === undefined || Object.hasOwn(format, value as string)) return;
    report.warn(
      at,
      `the format ${quoted(value as string)} is not checked. ${suggest(value as string, Object.keys(format), "Formats")}`,
    );
  },
};

/** A JSON Schema, draft 2020-12, that is whole in itself. */
export const jsonSchema: Rule = (value, at, report) => {
  if (mapping(value, at, report) === undefined) return undefined;
  const before = report.problems.length;
  subschema(value, at, report);
  if (report.problems.slice(before).some(({ severity }) => severity === "error")) return undefined;
  try {
    const lookup = dereference(JSON.parse(JSON.stringify(value)) as Schema);
    for (const schema of new Set(Object.values(lookup))) {
      if (typeof schema === "boolean" || schema.__absolute_ref__ === undefined) continue;
      if (lookup[schema.__absolute_ref__] === undefined) {
        return report.error(
          at,
          `the $ref ${quoted(schema.$ref ?? "")} names nothing in this schema, and none is fetched`,
        );
      }
    }
    // A $ref that leads straight back to itself would overflow the stack of every run.
    inspector(value as JsonObject)({});
    return value;
  } catch (error) {
    return report.error(at, error instanceof RangeError ? "its $refs go round in a circle" : messageOf(error));
  }
};
