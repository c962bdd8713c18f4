import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { RunError } from "../contracts/errors.js";

const statuses: Record<string, ContentfulStatusCode> = {
  input_invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  cross_origin: 403,
  foreign_host: 403,
  link_invalid: 403,
  not_found: 404,
  unknown_run: 404,
  unknown_workflow: 404,
  unknown_message: 404,
  method_not_allowed: 405,
  run_exists: 409,
  chat_busy: 409,
  run_open: 409,
  pause_unsupported: 409,
  link_expired: 410,
  gate_closed: 410,
  history_expired: 410,
  body_too_large: 413,
  limit_exceeded: 422,
  server_refused: 502,
  unknown_namespace: 502,
  client_closed: 503,
  no_worker: 503,
  task_failing: 503,
  server_unreachable: 503,
  storage_unreachable: 503,
  budget_unreachable: 503,
  answer_unconfirmed: 504,
};

export interface HttpFailure {
  status: ContentfulStatusCode;
  error: { code: string; message: string; step?: string };
}

/** Returns what a caller is told of an error. One that Perdure did not raise may hold anything, so it is only logged. */
export function failureOf(thrown: unknown): HttpFailure {
  if (RunError.is(thrown)) {
    const { code, reason: message, step } = thrown;
    return { status: statuses[code] ?? 500, error: { code, message, step } };
  }
  console.error("perdure: a request failed:", thrown);
  return { status: 500, error: { code: "internal", message: "the request failed, and the server's log says why" } };
}

/** For Hono's `onError`. */
export function errorResponse(thrown: unknown, c: Context): Response {
  const { status, error } = failureOf(thrown);
  return c.json({ error }, status, status === 401 ? { "www-authenticate": "Bearer" } : {});
}
