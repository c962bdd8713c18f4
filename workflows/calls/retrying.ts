import { RunError } from "../../contracts/errors.js";
import { limits } from "../../contracts/limits.js";
import type { AttemptResult, Fault, Operation } from "../../contracts/operations.js";
import { type RetryPolicy, retryDelayMs } from "../../contracts/retry.js";
import type { RunContext } from "../context.js";
import type { CallOptions } from "../host.js";

/**
 * One call's attempts cannot be divided among segments, so they go on past a `fullness` of 1. They stop at nine times
 * that, which is 36,000 events, short of Temporal's 51,200.
 */
const OVERFULL = 9;

export interface AttemptPolicy {
  /** Names the call in errors. */
  what: string;
  policy?: RetryPolicy;
  /** The call is safe to repeat, so a crash or a timeout is retried. */
  safe?: boolean;
  /** The call cannot be what kills a worker, so its losses have no limit. */
  harmless?: boolean;
  /** Waited for before an attempt that was lost is made again. It may throw to prevent that. */
  beforeRepeat?(): Promise<void>;
  /** May mend the cause of a fault, and then returns true to make the attempt again, whatever the policy. */
  rescue?(fault: Fault): Promise<boolean>;
}

/**
 * Makes attempts until one succeeds or the policy gives up. Nothing else repeats work that has begun. An attempt that
 * was lost with its worker does not count against the policy, but has a limit of its own.
 */
export async function retrying<Result>(
  { execution, cancellation, path }: RunContext,
  { what, policy = {}, safe = false, harmless, beforeRepeat, rescue }: AttemptPolicy,
  attempt: (number: number) => Promise<AttemptResult<Result>>,
): Promise<Result> {
  const { host } = execution;
  for (let number = 1, failures = 0, losses = 0; ; number++) {
    if (number > 1 && host.fullness() > OVERFULL) {
      throw new RunError("limit_exceeded", `the ${number - 1} attempts of ${what} have filled the run's history`);
    }
    const reply = await execution.busyWith(attempt(number), path);
    if ("result" in reply) return reply.result;
    if ("fault" in reply) execution.totals.addLogsAndArtifacts(path, reply.fault);
    cancellation.throwIfCancelled();

    if ("lost" in reply) {
      if (++losses >= limits.losses && !(harmless && host.patched("perdure-harmless-losses"))) {
        throw new RunError(
          "worker_lost",
          `${what} was lost with its worker ${losses} times. It may be what kills or blocks the worker.`,
        );
      }
      execution.log("warn", `attempt ${number} of ${what} was lost with its worker`, path);
      await beforeRepeat?.();
      continue;
    }
    const { fault } = reply;
    if (await rescue?.(fault)) continue;
    const delayMs = retryDelayMs(policy, fault, { failures: ++failures, safe, random: host.random() });
    if (delayMs === undefined) throw new RunError(fault.code, fault.message, { data: fault.data });
    execution.log("warn", `attempt ${number} of ${what} failed with ${fault.code}: ${fault.message}`, path);
    if (delayMs > 0) await execution.busyWith(host.sleep(delayMs, `${path}: retry`, cancellation), path);
  }
}

/** Runs one of Perdure's own operations, which must be safe to repeat. */
export function runOperation<Request, Result>(
  ctx: RunContext,
  operation: Operation<Request, Result>,
  request: Request,
  options?: Partial<CallOptions>,
): Promise<Result> {
  const { execution, path, cancellation } = ctx;
  return retrying(ctx, { what: operation.name, safe: true, harmless: operation.harmless }, () =>
    execution.host.call(operation, request, { path, cancellation, ...options }),
  );
}
