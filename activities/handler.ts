import { messageOf, RunError, ToolError } from "../contracts/errors.js";
import {
  type AttemptResult,
  CANNOT_RUN,
  type Fault,
  type Invocation,
  type Operation,
} from "../contracts/operations.js";
import { sliceText } from "../contracts/text.js";
import type { Driver } from "../definition/driver.js";
import type { Storage } from "../storage/storage.js";
import type { ModelObserver } from "./agents/models/observer.js";
import type { Watch } from "./deadline.js";
import type { Throttle } from "./limits/limit.js";

export interface AttemptContext {
  /** Aborts when the step is cancelled, or when the worker gives the attempt up. */
  signal: AbortSignal;
  storage: Storage;
  /** On the in-process host, the driver that a tool's call was routed to. A worker finds the driver by its id. */
  driver?: Driver;
  /** On a worker, receives a coding agent's text as it arrives. */
  onText?(delta: string): void;
  /** On a worker, follows a model call for live text, spans and metrics. */
  observeModel?: ModelObserver;
  /** On a worker, keeps calls within the limits that all workers share. */
  throttle?: Throttle;
  /** On a worker, must start a call's work. If that `mutates`, the server first confirms that the attempt is live. */
  begin?<T>(work: () => Promise<T>, mutates?: boolean): Promise<T>;
  /** On a worker, tells which call blocks the event loop, or causes a stray error. */
  watch?: Watch;
}

/** The Node side of an operation. Both hosts run the same handlers. */
export interface Handler {
  name: string;
  run(request: never, context: AttemptContext): Promise<unknown>;
}

export function handle<Request, Result>(
  operation: Operation<Request, Result>,
  run: (request: Request, context: AttemptContext) => Promise<Result>,
): Handler {
  return { name: operation.name, run };
}

/** What a handler throws to fail with exactly this fault. */
export class FaultError extends Error {
  constructor(readonly fault: Fault) {
    super(fault.message);
  }
}

/** A code becomes the type of a Temporal failure, which cannot go to storage as a payload can. */
const CODE_LENGTH = 1_000;

/** A `ToolError` says for itself whether to retry, a `RunError` is final, and anything else is a crash. */
export function toFault(error: unknown): Fault {
  if (error instanceof FaultError) return error.fault;
  if (RunError.is(error)) return { code: error.code, message: error.reason, data: error.data, retryable: "no" };
  if (!ToolError.is(error)) return { code: "tool_failed", message: messageOf(error), retryable: "if-safe" };
  const { code, message, retryable, retryAfterMs = Number.NaN } = error;
  return {
    code: typeof code === "string" && code !== "" ? sliceText(code, 0, CODE_LENGTH) : "tool_failed",
    message,
    retryable: retryable ? "yes" : "no",
    retryAfterMs: Number.isFinite(retryAfterMs) && retryAfterMs >= 0 ? retryAfterMs : undefined,
  };
}

/** Runs an attempt, and returns its result or its fault. It never throws. */
export async function settle<Result>(attempt: () => Promise<Result>): Promise<AttemptResult<Result>> {
  try {
    return { result: await attempt() };
  } catch (error) {
    return { fault: toFault(error) };
  }
}

export type Invoke = (invocation: Invocation, context: AttemptContext) => Promise<AttemptResult<unknown>>;

export function createInvoke(handlers: readonly Handler[]): Invoke {
  const byName = new Map<string, Handler>();
  for (const handler of handlers) {
    if (byName.has(handler.name)) throw new Error(`two handlers serve the operation "${handler.name}"`);
    byName.set(handler.name, handler);
  }
  return (invocation, context) =>
    settle(() => {
      const handler = byName.get(invocation?.op);
      if (handler !== undefined && invocation.v === 1) return handler.run(invocation.request as never, context);
      throw new RunError(
        "no_route",
        `${CANNOT_RUN} Either the run needs a newer Perdure, or other Temporal code shares the task queue, which ` +
          "Perdure needs to itself.",
      );
    });
}
