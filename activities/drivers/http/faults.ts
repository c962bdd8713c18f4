import { messageOf } from "../../../contracts/errors.js";
import type { Retryable } from "../../../contracts/retry.js";
import { FaultError } from "../../handler.js";

/** Whether a network error's code shows that the request never left, so that sending it again can do no harm. */
export const wasNeverSent = (code: unknown): boolean =>
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|UND_ERR_CONNECT_TIMEOUT)$/.test(String(code));

function retryableAt(status: number): Retryable {
  // With these statuses the server says that it did not act on the request.
  if ([408, 425, 429, 503].includes(status)) return "yes";
  // After most other 5xx, the server may have done the work before it failed.
  return status >= 500 && status !== 501 && status !== 505 ? "if-safe" : "no";
}

/** Returns the milliseconds that a `Retry-After` header asks for. It holds a number of seconds, or a date. */
export function parseRetryAfter(retryAfter = ""): number | undefined {
  const wait = /^\d+(\.\d+)?$/.test(retryAfter) ? Number(retryAfter) * 1_000 : Date.parse(retryAfter) - Date.now();
  return Number.isFinite(wait) ? Math.max(wait, 0) : undefined;
}

export function statusFault(status: number, message: string, retryAfter?: string): FaultError {
  const retryAfterMs = parseRetryAfter(retryAfter);
  // Some services answer 403 for a rate limit, and `Retry-After` tells that from a real refusal.
  const retryable = status === 403 && retryAfterMs !== undefined ? "yes" : retryableAt(status);
  return new FaultError({ code: `http_${status}`, message, retryable, retryAfterMs, data: { status } });
}

/** Turns an error that `fetch` threw into a fault. */
export function networkFault(what: string, error: unknown): FaultError {
  const cause = error instanceof Error ? (error.cause as NodeJS.ErrnoException | undefined) : undefined;
  return new FaultError({
    code: "unreachable",
    message: `${what} got no whole reply: ${cause?.message || cause?.code || messageOf(error)}`,
    retryable: wasNeverSent(cause?.code) ? "yes" : "if-safe",
  });
}
