import { findKeyedLimit, type KeyedLimit } from "../../contracts/limiter.js";
import type { ToolRequest } from "../../contracts/operations.js";
import type { RunContext } from "../context.js";
import { grantedAt } from "../execution/permits.js";
import type { CallOptions } from "../host.js";
import { runOperation } from "./retrying.js";

/**
 * Returns a call's key and the limit on that, or `null` if a deploy or the config has taken the key away. The worker finds
 * them, since only it has the tool's current limits, and the schema of a driver file's tool.
 */
export function keyedLimitOf(
  ctx: RunContext,
  request: Pick<ToolRequest, "tool" | "driver" | "input">,
  options: Pick<CallOptions, "driver" | "bytes" | "taskQueue">,
): Promise<KeyedLimit | null> {
  return runOperation(ctx, findKeyedLimit, request, { ...options, dispatch: "local" });
}

/** Makes one attempt under a permit for its key. `attempt` is told how long it must still wait before it starts. */
export async function withinKeyedLimit<T>(
  ctx: RunContext,
  { tool, key, limits: { concurrency, ratePerSecond } }: KeyedLimit,
  attempt: (delayMs: number) => Promise<T>,
): Promise<T> {
  const { host, permits } = ctx.execution;
  const terms = { limit: concurrency, gapMs: ratePerSecond && 1_000 / ratePerSecond };
  const permit = await permits.acquire(ctx, JSON.stringify(["tool", host.taskQueue, tool, key]), terms);
  try {
    return await attempt(Math.max(0, grantedAt(permit) - host.now()));
  } finally {
    permits.release(permit, ctx);
  }
}
