import { isRecord, setOwn } from "../contracts/json.js";
import type { FieldPath } from "../contracts/references.js";
import { describeValue } from "../contracts/text.js";
import { type ProblemReport, quoted, suggest } from "./problems.js";

/**
 * Reports what is wrong with a value, and gives what is left of it. A faulty field is left out while the rest is
 * kept, so that the checks which follow can find their errors in the same pass.
 */
export type Rule = (value: unknown, at: FieldPath, report: ProblemReport) => unknown;

export type Fields = Record<string, Rule>;

const spelt = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

export function must(wanted: string, holds: (value: unknown) => boolean): Rule {
  return (value, at, report) =>
    holds(value) ? value : report.error(at, `must be ${wanted}, not ${describeValue(value)}`);
}

export const anything: Rule = (value) => value;
export const boolean = must("true or false", (value) => typeof value === "boolean");
export const mapping = must("a mapping", isRecord);
export const string = must("text", (value) => typeof value === "string");
export const name = must("a name", (value) => typeof value === "string" && value.trim() !== "");

export const text = (most: number): Rule =>
  must(
    `text of 1 to ${most} characters`,
    (value) => typeof value === "string" && value !== "" && [...value].length <= most,
  );

export const matching = (wanted: string, pattern: RegExp): Rule =>
  must(wanted, (value) => typeof value === "string" && pattern.test(value));

export const integer = (least: number, most?: number): Rule =>
  must(
    most === undefined ? `a whole number, ${least} or more` : `a whole number from ${least} to ${most}`,
    (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= (most ?? Infinity),
  );

export function oneOf(...choices: string[]): Rule {
  return (value, at, report) =>
    choices.includes(value as string)
      ? value
      : report.error(at, `cannot be ${describeValue(value)}. ${suggest(spelt(value), choices, "Choices")}`);
}

/** For a field that Perdure cannot honour. An empty list or mapping asks for nothing, and passes. */
export function refused(why: string): Rule {
  return (value, at, report) =>
    typeof value === "object" && Object.keys(value ?? {}).length === 0 ? undefined : report.error(at, why);
}

/** A faulty member leaves a hole, so that the others keep their indexes. */
export function listOf(member: Rule, least = 0): Rule {
  return (value, at, report) => {
    if (!Array.isArray(value)) return report.error(at, `must be a list, not ${describeValue(value)}`);
    if (value.length < least) report.error(at, `needs at least ${least === 1 ? "one entry" : `${least} entries`}`);
    const kept: unknown[] = [];
    for (const [index, given] of value.entries()) {
      const checked = member(given, [...at, index], report);
      if (checked !== undefined) kept[index] = checked;
    }
    return kept;
  };
}

export function mappingOf(member: Rule): Rule {
  return (value, at, report) => {
    if (!isRecord(value)) return mapping(value, at, report);
    const entries = Object.entries(value).map(([key, given]) => [key, member(given, [...at, key], report)]);
    return Object.fromEntries(entries.filter(([, checked]) => checked !== undefined));
  };
}

/** A mapping with these fields and no others. A field with no value counts as absent. */
export function fields(required: Fields, optional: Fields = {}): Rule {
  const rules = new Map(Object.entries({ ...optional, ...required }));
  return (value, at, report) => {
    if (!isRecord(value)) return mapping(value, at, report);
    const kept: Record<string, unknown> = {};
    for (const [key, given] of Object.entries(value)) {
      const rule = rules.get(key);
      if (rule === undefined) report.error([...at, key], `unknown field. ${suggest(key, rules.keys(), "Fields")}`);
      const checked = given === null ? undefined : rule?.(given, [...at, key], report);
      if (checked !== undefined) setOwn(kept, key, checked);
    }
    for (const key of Object.keys(required)) {
      if (value[key] === undefined || value[key] === null) report.error([...at, key], "is required, and is missing");
    }
    return kept;
  };
}

/** A mapping whose `kind` chooses its rule. */
export function byKind(kinds: Fields, otherwise: Rule = () => undefined): Rule {
  return (value, at, report) => {
    if (!isRecord(value)) return mapping(value, at, report);
    const kind = spelt(value.kind ?? "");
    if (Object.hasOwn(kinds, kind)) return kinds[kind]?.(value, at, report);
    const fault = kind === "" ? "is required, and is missing" : `unknown kind ${quoted(kind)}`;
    report.error([...at, "kind"], `${fault}. ${suggest(kind, Object.keys(kinds), "Kinds")}`);
    return otherwise(value, at, report);
  };
}
