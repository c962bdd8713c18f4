import { RunError } from "./errors.js";
import type { RetryOf } from "./journal.js";
import { isRecord } from "./json.js";
import { amount, checkOptions, flag, name, object, type Rule, required } from "./rules.js";
import { describeValue } from "./text.js";

/** A run's second argument. */
export interface RunOptions {
  maxTotalCostUsd?: number;
  cacheKey?: string;
  cwd?: string;
  /** For `client.retry` alone. */
  retryOf?: RetryOf;
}

/** The option that a worker gives a run in place of arguments that it cannot decode. Its value says why. */
export const UNDECODABLE_INPUT = "undecodableInput";

const rules: Record<string, Rule> = { maxTotalCostUsd: amount, cacheKey: name, cwd: name };

const retryRules = {
  ...rules,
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
  checkOptions("the run's options", options, "retryOf" in options ? retryRules : rules);
  return options;
}
