import { messageOf } from "../contracts/errors.js";
import { note } from "./print.js";
import { style } from "./style.js";

export const exitCodes = { success: 0, failed: 1, usage: 2, parked: 3, interrupted: 130 } as const;

/** A mistake in what the caller typed or passed. */
export class UsageError extends Error {
  override readonly name: string = "UsageError";
}

const usageErrorCodes = [
  "input_invalid",
  "invalid_workflow",
  "unknown_workflow",
  "unknown_run",
  "run_exists",
  "run_open",
  "history_expired",
  "unknown_schedule",
  "schedule_exists",
];

/** Returns the exit code for an error. Bad input inside a step is no usage error, since it came from the workflow. */
export function exitCodeOfError({ code = "", step }: { code?: string; step?: string }): number {
  const mistaken = usageErrorCodes.includes(code) && (step === undefined || code === "invalid_workflow");
  return mistaken ? exitCodes.usage : exitCodes.failed;
}

export function noteError(error: unknown): void {
  note(`${style.red("error:")} ${messageOf(error)}`);
  if (process.env.PERDURE_DEBUG && error instanceof Error) note(style.dim(error.stack ?? ""));
}
