import { RunError } from "../../contracts/errors.js";
import { applyReport, type Limits, newLimiter } from "../../contracts/limiter.js";
import { fieldProblems } from "../../contracts/rules.js";
import { limitsRule } from "../../definition/tool-rules.js";
import type { AttemptContext } from "../handler.js";
import { PermitQueue } from "./permit-queue.js";

export interface Limit {
  /** A tool's id, or an adapter's name. */
  key: string;
  limits: Limits;
}

/** Runs `work` once the limit allows it, and holds a permit until it ends. */
export type Throttle = <T>(limit: Limit, work: () => Promise<T>) => Promise<T>;

export interface LimitsConfig {
  limits?: Record<string, Limits>;
}

/** Returns the limit on a tool or an adapter, if it has one. A limit in the config replaces the tool's `own`. */
export function findLimit(
  key: string,
  { limits: configured = {} }: LimitsConfig = {},
  own?: Limits,
): Limit | undefined {
  const limits = Object.hasOwn(configured, key) ? configured[key] : own;
  if (limits === undefined) return undefined;
  // A limit of 0 would block calls for ever, and a misspelt one would limit nothing.
  const problems = fieldProblems({ limits }, { limits: limitsRule });
  if (problems.length > 0) throw new RunError("invalid_workflow", `the limits of "${key}": ${problems.join("; ")}`);
  return limits.concurrency === undefined && limits.ratePerSecond === undefined ? undefined : { key, limits };
}

const localQueues = new Map<string, PermitQueue>();

function localQueue({ key, limits }: Limit): PermitQueue {
  let state = newLimiter();
  const queue =
    localQueues.get(key) ??
    new PermitQueue(
      {
        async report(report) {
          const applied = applyReport(state, report, Date.now());
          state = applied?.state ?? state;
          return applied?.grant ?? [];
        },
      },
      limits,
      () => Number.POSITIVE_INFINITY,
    );
  localQueues.set(key, queue);
  return queue;
}

/** Begins `work` within the limit. Without a `throttle`, which only a worker has, the limit covers this process alone. */
export function withinLimit<T>(
  limit: Limit | undefined,
  { signal, throttle, begin }: Pick<AttemptContext, "signal" | "throttle" | "begin">,
  work: () => Promise<T>,
  mutates = false,
): Promise<T> {
  const start = begin === undefined ? work : () => begin(work, mutates);
  if (limit === undefined) return start();
  if (throttle !== undefined) return throttle(limit, start);
  return localQueue(limit).run({ admitted: false, requeue() {} }, limit.limits, signal, start);
}
