import { RunError } from "./errors.js";
import { isRecord } from "./json.js";
import { describeValue, listChoices } from "./text.js";

/** A run's second argument. */
export interface RunOptions {
  maxTotalCostUsd?: number;
  cacheKey?: string;
  cwd?: string;
}

type Rule = [wanted: string, holds: (value: unknown) => boolean];

const nonEmptyString: Rule = ["a string that is not empty", (value) => typeof value === "string" && value !== ""];

const rules: Record<keyof RunOptions, Rule> = {
  maxTotalCostUsd: ["a number, 0 or more", (value) => Number.isFinite(value) && (value as number) >= 0],
  cacheKey: nonEmptyString,
  cwd: nonEmptyString,
};

/** Throws `input_invalid` for an option that is unknown or wrong: a misspelt cap must not mean no cap. */
export function readRunOptions(raw: unknown): RunOptions {
  if (raw === undefined || raw === null) return {};
  if (!isRecord(raw))
    throw new RunError("input_invalid", `the run's options must be an object, not ${describeValue(raw)}`);

  const given = Object.entries(raw).filter(([, value]) => value !== undefined && value !== null);
  const problems = given.flatMap(([name, value]) => {
    if (!Object.hasOwn(rules, name)) {
      return `unknown option ${JSON.stringify(name)}. Options: ${listChoices(Object.keys(rules))}`;
    }
    const [wanted, holds] = rules[name as keyof RunOptions];
    return holds(value) ? [] : `the option ${name} must be ${wanted}, not ${describeValue(value)}`;
  });
  if (problems.length > 0) throw new RunError("input_invalid", problems.join("; "));
  return Object.fromEntries(given);
}
