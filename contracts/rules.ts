import { RunError } from "./errors.js";
import { isRecord } from "./json.js";
import { limits } from "./limits.js";
import type { FieldPath } from "./references.js";
import { isSchema } from "./schema.js";
import { byteLength, describeValue, listChoices } from "./text.js";

/**
 * What a value must be. Definitions, options, manifests and the config are all described by rules, and checked by
 * `RuleWalker`. The walker lists problems as data, and each caller words them for its own reader: `fieldProblems`
 * speaks of objects and arrays, a manifest's errors of mappings and lists, and the config's never show a value.
 */
export interface Rule {
  /** Completes "must be …". */
  wanted: string;
  /** Tests the value itself. Its fields and entries are tested by the walker. */
  holds(value: unknown): boolean;
  required?: boolean;
  /** An object may have these fields and no others, since a misspelt `approvers` must not mean "anyone". */
  fields?: Rules;
  /** Each entry of an array must pass this rule. */
  entries?: Rule;
  /** The fewest entries that `holds` accepts, for a message to name. */
  least?: number;
  /** The values that `holds` accepts, for a message to name. */
  choices?: readonly string[];
  /** Checks further a value that holds, and returns what to keep of it. */
  refine?(value: unknown, walker: RuleWalker): unknown;
}

export type Rules = Record<string, Rule>;

export const rule = (wanted: string, holds: Rule["holds"]): Rule => ({ wanted, holds });
export const required = (optional: Rule): Rule => ({ ...optional, required: true });
export const refined = <T>(base: Rule, refine: (value: T, walker: RuleWalker) => unknown): Rule => ({
  ...base,
  refine,
});
export const either = (a: Rule, b: Rule): Rule => ({
  ...rule(`${a.wanted} or ${b.wanted}`, (value) => a.holds(value) || b.holds(value)),
  fields: a.fields ?? b.fields,
  entries: a.entries ?? b.entries,
});
export const oneOf = (...choices: string[]): Rule => ({
  ...rule(`one of ${choices.map((choice) => `"${choice}"`).join(", ")}`, (value) => choices.includes(value as string)),
  choices,
});
export const integerFrom = (least: number): Rule =>
  rule(`an integer, ${least} or more`, (value) => Number.isSafeInteger(value) && (value as number) >= least);
export const object = (fields: Rules): Rule => ({ ...rule("an object", isRecord), fields });
export const listOf = (entries: Rule, least = 0): Rule => ({
  wanted: `${least > 0 ? "a non-empty array" : "an array"} in which each entry is ${entries.wanted}`,
  holds: (value) => Array.isArray(value) && value.length >= least,
  entries,
  least,
});

export const hasMethods =
  (...names: string[]): Rule["holds"] =>
  (value) =>
    isRecord(value) && names.every((method) => typeof value[method] === "function");

export const anything = rule("anything", () => true);
export const text = rule("a string", (value) => typeof value === "string");
export const name = rule("a string that is not empty", (value) => typeof value === "string" && value !== "");
/** The server refuses a command with a longer name, or one of its own task queues, and the run could then never go on. */
export const temporalName = refined(name, (value: string, walker) =>
  byteLength(value) <= 1_000 && !/^(\/_sys\/|temporal-sys-per-ns-tq$)/.test(value)
    ? value
    : walker.error(
        `Temporal takes a name of at most 1,000 bytes that is not one of its own, and not ${describeValue(value)}`,
      ),
);
export const flag = rule("true or false", (value) => typeof value === "boolean");
export const callable = rule("a function", (value) => typeof value === "function");
export const schema = rule("a zod schema", isSchema);
export const amount = rule("a number, 0 or more", (value) => Number.isFinite(value) && (value as number) >= 0);
export const duration = rule(
  "a number of milliseconds, above 0 and within 100 years",
  (value) => typeof value === "number" && value > 0 && value <= limits.waitMs,
);
export const positive = rule("a number above 0", (value) => Number.isFinite(value) && (value as number) > 0);

/** An error or a warning comes from a rule's `refine`, and is already worded. */
type Fault =
  | { kind: "unknown"; value: unknown; choices: string[] }
  | { kind: "missing" | "wrong"; value: unknown; rule: Rule }
  | { kind: "error" | "warning"; message: string };

export type RuleProblem = Fault & { at: FieldPath };

/**
 * Checks a value against a rule, and collects every problem. It runs for each item of a map, so it keeps one path as a
 * stack, and copies no object unless `prune` is set. With `prune`, each check returns its value without the parts that
 * are faulty, so that later checks can find their own errors in the same pass.
 */
export class RuleWalker {
  readonly problems: RuleProblem[] = [];
  private readonly path: (string | number)[] = [];

  constructor(private readonly options: { prune?: boolean; nullIsAbsent?: boolean } = {}) {}

  /** Returns what is kept of the value, which is `undefined` if the value is wrong as a whole. */
  check(rule: Rule, value: unknown): unknown {
    let kept = rule.holds(value) ? value : this.report({ kind: "wrong", value, rule });
    if (rule.fields && isRecord(kept)) kept = this.checkFields(rule.fields, kept);
    // The entries of an array that is too short are checked too.
    else if (rule.entries && Array.isArray(value)) kept = this.checkEntries(rule.entries, value);
    return rule.refine && kept !== undefined ? rule.refine(kept, this) : kept;
  }

  /** Checks a value that is under `key` in the current one. */
  checkAt(key: string | number, rule: Rule, value: unknown): unknown {
    this.path.push(key);
    const kept = this.check(rule, value);
    this.path.pop();
    return kept;
  }

  checkFields(rules: Rules, given: Record<string, unknown>): object {
    const kept = this.options.prune ? ({} as typeof given) : undefined;
    for (const key in given) {
      if (Object.hasOwn(rules, key)) continue;
      this.report({ kind: "unknown", value: given[key], choices: Object.keys(rules) }, key);
    }
    for (const key in rules) {
      const rule = rules[key] as Rule;
      const value = given[key];
      if (value !== undefined && !(value === null && this.options.nullIsAbsent)) {
        const checked = this.checkAt(key, rule, value);
        if (kept && checked !== undefined) kept[key] = checked;
      } else if (rule.required) this.report({ kind: "missing", value, rule }, key);
    }
    return kept ?? given;
  }

  /** A faulty entry leaves a hole, so that the others keep their indexes. */
  private checkEntries(rule: Rule, given: unknown[]): unknown[] {
    const kept: unknown[] = [];
    for (let index = 0; index < given.length; index++) {
      const checked = this.checkAt(index, rule, given[index]);
      if (checked !== undefined) kept[index] = checked;
    }
    return kept;
  }

  /** Records a problem with the current value, or with what is under `keys` in it. */
  report(fault: Fault, ...keys: string[]): undefined {
    this.problems.push({ ...fault, at: [...this.path, ...keys] });
  }

  error(message: string, ...keys: string[]): undefined {
    return this.report({ kind: "error", message }, ...keys);
  }
}

/** Returns a sentence for each way in which a definition, or a function's options, break `rules`. */
export function fieldProblems(value: object, rules: Rules, prefix = ""): string[] {
  const walker = new RuleWalker();
  walker.checkFields(rules, value as Record<string, unknown>);
  if (walker.problems.length === 0) return [];
  return walker.problems.flatMap((problem) => {
    const keys = problem.at.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`));
    const field = `"${prefix}${keys.join("").slice(1)}"`;
    if ("message" in problem) return `${field}: ${problem.message}`;
    if (problem.kind === "unknown") {
      const choices = problem.choices.filter((choice) => !choice.startsWith("~"));
      return problem.value === undefined ? [] : `unknown field ${field}. Fields: ${listChoices(choices)}`;
    }
    if (problem.kind === "missing") return `${field} is missing; it must be ${problem.rule.wanted}`;
    return `${field} must be ${problem.rule.wanted}, but is ${describeValue(problem.value)}`;
  });
}

/** Throws `input_invalid`, with every problem, if `options` break `rules`. The message begins with `what`. */
export function checkOptions(what: string, options: object, rules: Rules): void {
  if (typeof options === "string")
    throw new RunError("input_invalid", `${what} must be an object, not ${describeValue(options)}`);
  const problems = fieldProblems(options, rules);
  if (problems.length > 0) throw new RunError("input_invalid", `${what}: ${problems.join("; ")}`);
}
