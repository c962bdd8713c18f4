import { Cancelled, messageOf, RunError } from "../contracts/errors.js";
import type { Value } from "./value.js";

/** Thrown by an `end` step, past every `catch`, up to its workflow. */
export class Ended {
  constructor(readonly result: Value | RunError) {}
}

/** The three ways in which a step stops short of an output. */
export type Stop = RunError | Cancelled | Ended;

/** Gives an error the path of the step that it came from, unless a step further in has done so. */
export function stopAt(path: string, thrown: unknown): Stop {
  if (Cancelled.is(thrown) || thrown instanceof Ended) return thrown;
  const error = RunError.is(thrown) ? thrown : new RunError("step_failed", messageOf(thrown));
  return error.step !== undefined || path === ""
    ? error
    : new RunError(error.code, error.reason, { step: path, data: error.data });
}

/** Whether `catch` and `collect` may handle this. A run must end at its cap, and a missing hook is the caller's to mend. */
export function isCatchable(stop: Stop): stop is RunError {
  return RunError.is(stop) && stop.code !== "budget_exceeded" && stop.code !== "hook_missing";
}
