// What manifests add to `contracts/rules.ts`: messages in YAML's terms, and rules that only manifests need.

import { defined, isRecord } from "../contracts/json.js";
import { anything, type Rule, type RuleProblem, type Rules, RuleWalker, refined, rule } from "../contracts/rules.js";
import { describeValue } from "../contracts/text.js";
import { type ProblemReport, quoted, suggest } from "./problems.js";

const MISSING = "is required, and is missing";

/** Reports each problem of a value from a manifest, and returns the value without its faulty fields. */
export function applyRule(rule: Rule, value: unknown, report: ProblemReport): unknown {
  // YAML reads a key with nothing after it as null.
  const walker = new RuleWalker({ prune: true, nullIsAbsent: true });
  const kept = walker.check(rule, value);
  for (const problem of walker.problems)
    report[problem.kind === "warning" ? "warn" : "error"](problem.at, describe(problem));
  return kept;
}

function describe(problem: RuleProblem): string {
  if ("message" in problem) return problem.message;
  if (problem.kind === "unknown") return `unknown field. ${suggest(`${problem.at.at(-1)}`, problem.choices, "Fields")}`;
  if (problem.kind === "missing") return MISSING;
  const { wanted, choices, least, entries, fields } = problem.rule;
  const { value } = problem;
  if (choices) return `cannot be ${describeValue(value)}. ${suggest(asWritten(value), choices, "Choices")}`;
  if (least && Array.isArray(value)) return `needs at least ${least === 1 ? "one entry" : `${least} entries`}`;
  return `must be ${entries ? "a list" : fields ? "a mapping" : wanted}, not ${describeValue(value)}`;
}

const asWritten = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

export const matching = (wanted: string, pattern: RegExp): Rule =>
  rule(wanted, (value) => typeof value === "string" && pattern.test(value));

export const mapping = rule("a mapping", isRecord);
export const string = rule("text", (value) => typeof value === "string");
export const name = matching("a name", /\S/);
export const textUpTo = (most: number): Rule =>
  matching(`text of 1 to ${most} characters`, new RegExp(`^.{1,${most}}$`, "su"));

export const wholeNumber = (least: number, most?: number): Rule =>
  rule(
    most === undefined ? `a whole number, ${least} or more` : `a whole number from ${least} to ${most}`,
    (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= (most ?? Infinity),
  );

/** A mapping whose keys are the author's own. Each value must pass `values`, and each key `keys`. */
export const mappingOf = (values: Rule, keys = anything): Rule =>
  refined(mapping, (given: object, walker) => {
    for (const key of Object.keys(given)) walker.checkAt(key, keys, key);
    const entries = Object.entries(given).map(([key, value]) => [key, walker.checkAt(key, values, value)]);
    return defined(Object.fromEntries(entries));
  });

/** Leaves the choice of a rule until there is a value, which also lets a rule contain itself. */
export const chosen = (choose: (value: unknown) => Rule): Rule =>
  refined(anything, (value, walker) => walker.check(choose(value), value));

/** Gives one known mistake a message of its own. Any other value is checked by `otherwise`. */
export const refuseIf = (isMistake: (value: unknown) => boolean, why: string, otherwise: Rule): Rule =>
  refined(anything, (value, walker) => (isMistake(value) ? walker.error(why) : walker.check(otherwise, value)));

/** For a field that Perdure cannot honour. An empty list or mapping asks for nothing, and is dropped with no error. */
export const refused = (why: string): Rule =>
  refined(anything, (value, walker) =>
    typeof value === "object" && Object.keys(value ?? {}).length === 0 ? undefined : walker.error(why),
  );

/** A mapping whose `kind` chooses its rule. `fallback` returns what to keep of one whose kind is unknown. */
export const byKind = (kinds: Rules, fallback?: (value: Record<string, unknown>) => object): Rule =>
  refined(mapping, (value: Record<string, unknown>, walker) => {
    const kind = asWritten(value.kind ?? "");
    if (Object.hasOwn(kinds, kind)) return walker.check(kinds[kind] as Rule, value);
    const fault = kind === "" ? MISSING : `unknown kind ${quoted(kind)}`;
    walker.error(`${fault}. ${suggest(kind, Object.keys(kinds), "Kinds")}`, "kind");
    return fallback?.(value);
  });
