import { BUNCHED, findKeyedLimit, type KeyedLimit } from "../../contracts/limiter.js";
import type { AttemptResult, ToolRequest } from "../../contracts/operations.js";
import { digest } from "../../contracts/text.js";
import type { RunContext } from "../context.js";
import { grantedAt, type Permit } from "../execution/permits.js";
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

/**
 * Makes one attempt under a permit for its key. The call gives its turn up and asks for another if its run has been paused
 * meanwhile, or if the worker finds that it has come too close behind others.
 */
export async function withinKeyedLimit<Result>(
  ctx: RunContext,
  { tool, key, limits: { concurrency, ratePerSecond } }: KeyedLimit,
  attempt: (permit: ToolRequest["permit"]) => Promise<AttemptResult<Result>>,
): Promise<AttemptResult<Result>> {
  const { host, permits, pause, underWay } = ctx.execution;
  const semaphore = JSON.stringify(["tool", host.taskQueue, tool, key]);
  const rate = ratePerSecond === undefined ? undefined : { key: digest(semaphore), gapMs: 1_000 / ratePerSecond };
  for (;;) {
    let permit: Permit;
    underWay.queuedCalls++;
    try {
      if (pause.on) await pause.wait(ctx);
      permit = await permits.acquire(ctx, semaphore, { limit: concurrency, gapMs: rate?.gapMs });
    } finally {
      underWay.queuedCalls--;
    }
    try {
      if (pause.on) continue;
      const reply = await attempt({ delayMs: Math.max(0, grantedAt(permit) - host.now()), rate });
      if (!("fault" in reply && reply.fault.code === BUNCHED)) return reply;
    } finally {
      permits.release(permit, ctx);
    }
  }
}
