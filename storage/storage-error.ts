import { RunError } from "../contracts/errors.js";

/** Temporal wraps what its storage driver or a codec throws. This finds the error that says what is wrong. */
export function storageErrorIn(error: unknown): RunError | undefined {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (RunError.is(cause) && /^(storage|encryption)_/.test(cause.code)) return cause;
  }
  return undefined;
}
