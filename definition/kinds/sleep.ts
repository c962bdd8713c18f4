import { amount, callable, either, name, rule } from "../../contracts/rules.js";
import type { Selector, StepBase } from "../step.js";
import type { Kind } from "./kind.js";
import { showDuration } from "./labels.js";

export interface SleepStep extends StepBase {
  kind: "sleep";
  /** How long to sleep. Give this or `until`. */
  durationMs?: number | Selector<number>;
  /** When to wake: a `Date`, or a time in ISO 8601 with its offset. */
  until?: Date | string | Selector<Date | string>;
}

const date = rule("a Date", (value) => Object.prototype.toString.call(value) === "[object Date]");

export const sleepKind: Kind<SleepStep> = {
  rules: { durationMs: either(amount, callable), until: either(either(date, name), callable) },
  conflict: ({ durationMs, until }) =>
    (durationMs === undefined) === (until === undefined) ? 'give exactly one of "durationMs" and "until"' : undefined,
  lists: () => [],
  weight: () => 1,
  shape: "timer",
  label: ({ durationMs }) => (typeof durationMs === "number" ? showDuration(durationMs) : undefined),
};
