// A key's semaphore grants permits at an even rate, but cannot see when their calls start. If no worker takes them for a while,
// they pile up on the server, and would then all start at once. So each worker also holds its own starts to the key's rate, and
// sends the excess back to the key's queue. One call always gets through, so a server that is always behind starves no key.
import { setTimeout as sleep } from "node:timers/promises";
import { BUNCHED } from "../../contracts/limiter.js";
import type { ToolRequest } from "../../contracts/operations.js";
import { type AttemptContext, FaultError } from "../handler.js";

/** Calls reach a worker unevenly, so one may start this much before it is due, or half a gap if that is more. */
const TOLERANCE_MS = 1_000;

/** By key, in the order of last use: when the next start in this process is due. */
const dueAt = new Map<string, number>();

function mayStart(key: string, gapMs: number): boolean {
  const now = performance.now();
  for (const [other, due] of dueAt) if (!(due <= now && dueAt.delete(other))) break;
  const due = Math.max(now, dueAt.get(key) ?? now);
  if (due - now > Math.max(TOLERANCE_MS, gapMs / 2)) return false;
  dueAt.delete(key);
  dueAt.set(key, due + gapMs);
  return true;
}

/** Waits until a call with a permit for its key may start. Only a worker has a `throttle`, and a server on which calls pile up. */
export async function awaitTurn(
  { delayMs, rate }: NonNullable<ToolRequest["permit"]>,
  { signal, throttle }: AttemptContext,
): Promise<void> {
  if (delayMs > 0) await sleep(delayMs, undefined, { signal });
  if (rate === undefined || throttle === undefined || mayStart(rate.key, rate.gapMs)) return;
  const message = "the call has come too close behind others of its key, and waits for another turn";
  throw new FaultError({ code: BUNCHED, message, retryable: "yes" });
}
