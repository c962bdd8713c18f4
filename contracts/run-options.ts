import type { Priority } from "@temporalio/common";
import { RunError } from "./errors.js";
import type { RetryOf } from "./journal.js";
import { defined, isRecord } from "./json.js";
import { amount, checkOptions, flag, listOf, name, object, oneOf, type Rule, required, rule } from "./rules.js";
import { type Tags, tagsRule } from "./tags.js";
import { byteLength, describeValue } from "./text.js";

/** One cap over all the runs that have its `key`: in each UTC period, or for ever without `per`. */
export interface NamedBudget {
  key: string;
  usd: number;
  per?: "hour" | "day" | "month";
}

/** A run's second argument. */
export interface RunOptions {
  maxTotalCostUsd?: number;
  cacheKey?: string;
  /** Keeps the run's threads apart from others: the thread `name` is stored as `threadScope/name`. */
  threadScope?: string;
  cwd?: string;
  /** By which `list` and `pending` find the run. They beat the workflow's own `tags`. */
  tags?: Tags;
  /** From 1, which a busy task queue serves first, to 5. Default: 3. */
  priority?: number;
  /** Within one priority, a busy task queue serves each key in turn. */
  fairnessKey?: string;
  /** A cap that the run shares with others, beside its own. */
  budget?: NamedBudget;
  /** At `maxTotalCostUsd`, asks these approvers for a new cap. With none, anyone may answer. */
  onCap?: { ask: readonly string[] };
  /** For `client.retry` alone. */
  retryOf?: RetryOf;
}

/** Returns the options that are Temporal's own, as Temporal names them, if the run has any. */
export const priorityOf = ({ priority, fairnessKey }: RunOptions): Priority | undefined =>
  (priority ?? fairnessKey) === undefined ? undefined : defined({ priorityKey: priority, fairnessKey });

/** The option that a worker gives a run in place of arguments that it cannot decode. Its value says why. */
export const UNDECODABLE_INPUT = "undecodableInput";

const keyOf = (bytes: number): Rule =>
  rule(`a string of 1 to ${bytes} bytes`, (value) => name.holds(value) && byteLength(value as string) <= bytes);

/** Of the options that a user may give. */
export const runOptionRules: Record<Exclude<keyof RunOptions, "retryOf">, Rule> = {
  maxTotalCostUsd: amount,
  cacheKey: name,
  threadScope: keyOf(200),
  cwd: name,
  tags: tagsRule,
  priority: rule("an integer from 1 to 5", (value) => [1, 2, 3, 4, 5].includes(value as number)),
  // Temporal refuses a longer one.
  fairnessKey: keyOf(64),
  budget: object({ key: required(keyOf(1_000)), usd: required(amount), per: oneOf("hour", "day", "month") }),
  onCap: object({ ask: required(listOf(name)) }),
};

export const runOptionNames = Object.keys(runOptionRules) as (keyof typeof runOptionRules)[];

const retryRules = {
  ...runOptionRules,
  retryOf: object({ runId: required(name), journal: required(name), from: name, checkpoint: flag }),
};

/** Throws `input_invalid` for an option that is unknown or wrong: a misspelt cap must not mean no cap. */
export function readRunOptions(raw: unknown): RunOptions {
  if (raw === undefined || raw === null) return {};
  if (!isRecord(raw))
    throw new RunError("input_invalid", `the run's options must be an object, not ${describeValue(raw)}`);
  if (typeof raw[UNDECODABLE_INPUT] === "string") throw new RunError("input_invalid", raw[UNDECODABLE_INPUT]);
  // JSON turns a NaN into null, so a null cap is refused. Other SDKs write null for a field that was not set.
  const given = Object.entries(raw).filter(
    ([key, value]) => value !== undefined && (value !== null || key === "maxTotalCostUsd"),
  );
  const options = Object.fromEntries(given);
  if (isRecord(options.budget) && options.budget.per === null)
    options.budget = defined({ ...options.budget, per: undefined });
  checkOptions("the run's options", options, "retryOf" in options ? retryRules : runOptionRules);
  if (isRecord(options.tags)) options.tags = defined(options.tags);
  return options;
}
