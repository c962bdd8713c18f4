import { isRecord } from "./json.js";
import { limits } from "./limits.js";
import { isSchema } from "./schema.js";
import { describeValue, listChoices } from "./text.js";

/** What one field of a definition must hold. */
export interface Rule {
  /** Completes "must be …". */
  wanted: string;
  holds(value: unknown): boolean;
  required?: boolean;
  /** The rules for the fields of the value, or of each of its entries if it is an array. */
  fields?: Rules;
}

export type Rules = Record<string, Rule>;

export const rule = (wanted: string, holds: Rule["holds"]): Rule => ({ wanted, holds });
export const required = (optional: Rule): Rule => ({ ...optional, required: true });
export const either = (a: Rule, b: Rule): Rule =>
  rule(`${a.wanted} or ${b.wanted}`, (value) => a.holds(value) || b.holds(value));
export const oneOf = (...choices: string[]): Rule =>
  rule(`one of ${choices.map((choice) => `"${choice}"`).join(", ")}`, (value) => choices.includes(value as string));
export const integerFrom = (least: number): Rule =>
  rule(`an integer, ${least} or more`, (value) => Number.isSafeInteger(value) && (value as number) >= least);
export const object = (fields: Rules): Rule => ({ ...rule("an object", isRecord), fields });
export const listOf = (entry: Rule, least = 0): Rule => ({
  wanted: `${least > 0 ? "a non-empty array" : "an array"} in which each entry is ${entry.wanted}`,
  holds: (value) => Array.isArray(value) && value.length >= least && Array.from(value).every(entry.holds),
  fields: entry.fields,
});

export const anything = rule("anything", () => true);
export const text = rule("a string", (value) => typeof value === "string");
export const name = rule("a string that is not empty", (value) => typeof value === "string" && value !== "");
export const flag = rule("true or false", (value) => typeof value === "boolean");
export const selector = rule("a function", (value) => typeof value === "function");
export const schema = rule("a zod schema", isSchema);
export const amount = rule("a number, 0 or more", (value) => Number.isFinite(value) && (value as number) >= 0);
export const duration = rule(
  "a number of milliseconds, above 0 and within 100 years",
  (value) => typeof value === "number" && value > 0 && value <= limits.waitMs,
);
export const positive = rule("a number above 0", (value) => Number.isFinite(value) && (value as number) > 0);

/** Every way in which `value` breaks `rules`. An unknown field counts: a misspelt `approvers` must not mean "anyone". */
export function fieldProblems(value: object, rules: Rules, prefix = ""): string[] {
  const given = value as Record<string, unknown>;
  const problems: string[] = [];
  for (const key in given) {
    if (given[key] === undefined || Object.hasOwn(rules, key)) continue;
    problems.push(
      `unknown field "${prefix}${key}". Fields: ${listChoices(Object.keys(rules).filter((field) => !field.startsWith("~")))}`,
    );
  }
  for (const key in rules) {
    const { wanted, holds, required, fields } = rules[key] as Rule;
    const field = given[key];
    if (field === undefined) {
      if (required) problems.push(`"${prefix}${key}" is missing; it must be ${wanted}`);
    } else if (!holds(field)) {
      problems.push(`"${prefix}${key}" must be ${wanted}, but is ${describeValue(field)}`);
    } else if (fields !== undefined && Array.isArray(field)) {
      problems.push(...field.flatMap((entry, index) => fieldProblems(entry, fields, `${prefix}${key}[${index}].`)));
    } else if (fields !== undefined && isRecord(field)) {
      problems.push(...fieldProblems(field, fields, `${prefix}${key}.`));
    }
  }
  return problems;
}
