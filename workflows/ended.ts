import { Cancelled, messageOf, RunError } from "../contracts/errors.js";
import type { Value } from "./value.js";

/** Thrown by an `end` step, past every `catch`, up to its workflow. */
export class Ended {
  constructor(readonly result: Value | RunError) {}
}

/** The three ways in which a step stops short of an output. */
export type Stop = RunError | Cancelled | Ended;

/**
 * Turns whatever was thrown into a {@link Stop}. An error gets `path` as its step, unless an inner step has set one.
 */
export function stopAt(path: string, thrown: unknown): Stop {
  if (Cancelled.is(thrown) || thrown instanceof Ended) return thrown;
  const error = RunError.is(thrown) ? thrown : new RunError("step_failed", messageOf(thrown));
  return error.step !== undefined || path === ""
    ? error
    : new RunError(error.code, error.reason, { step: path, data: error.data });
}

/** The `data.reason` of the error that unwinds a chain of agents which has met the limit on depth. */
export const DELEGATED_TOO_DEEP = "delegated_too_deep";

/**
 * Whether `catch` and `collect` may handle a stop. They may not handle the run's cap, which must end the run, nor a
 * hook that `runWorkflow` lacks, which its caller must add, nor what must end a chain of agents.
 */
export function isCatchable(stop: Stop): stop is RunError {
  if (!RunError.is(stop) || stop.data?.reason === DELEGATED_TOO_DEEP) return false;
  return stop.code !== "budget_exceeded" && stop.code !== "hook_missing" && !isUnforeseen(stop);
}

/** Thrown where a plan would have to dispatch something, or to know an output that nothing has given yet. */
export const unforeseen = (): RunError => new RunError("unforeseen", "a plan cannot tell what this would give");

export const isUnforeseen = (thrown: unknown): boolean => RunError.is(thrown) && thrown.code === "unforeseen";
