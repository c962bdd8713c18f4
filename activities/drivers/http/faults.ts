import { messageOf } from "../../../contracts/errors.js";
import type { Retryable } from "../../../contracts/retry.js";
import { FaultError } from "../../handler.js";

/** With these the request never left, so sending it again can do no harm. */
const unsent = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH", "UND_ERR_CONNECT_TIMEOUT"];

function retryableAt(status: number): Retryable {
  // The server says that it has turned the request away.
  if ([408, 425, 429, 503].includes(status)) return "yes";
  // It may have done the work before it failed.
  return status >= 500 && status !== 501 && status !== 505 ? "if-safe" : "no";
}

/** `Retry-After` is a number of seconds, or a date. */
function waitOf(retryAfter: string): number | undefined {
  const wait = /^\d+(\.\d+)?$/.test(retryAfter) ? Number(retryAfter) * 1_000 : Date.parse(retryAfter) - Date.now();
  return Number.isFinite(wait) ? Math.max(wait, 0) : undefined;
}

export function statusFault(status: number, message: string, retryAfter?: string): FaultError {
  const retryAfterMs = retryAfter === undefined ? undefined : waitOf(retryAfter);
  // Some services say 403 for a rate limit, which this header gives away.
  const retryable = status === 403 && retryAfterMs !== undefined ? "yes" : retryableAt(status);
  return new FaultError({ code: `http_${status}`, message, retryable, retryAfterMs, data: { status } });
}

/** For what `fetch` throws. */
export function networkFault(what: string, error: unknown): FaultError {
  const cause = error instanceof Error ? (error.cause as NodeJS.ErrnoException | undefined) : undefined;
  return new FaultError({
    code: "unreachable",
    message: `${what} got no whole reply: ${cause?.message || cause?.code || messageOf(error)}`,
    retryable: unsent.includes(cause?.code ?? "") ? "yes" : "if-safe",
  });
}
