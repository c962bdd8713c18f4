import { UsageError } from "../exit.js";

/** Returns an edit of a gate's value. A run reads `null` as no edit, and would approve the value that it has shown. */
export function checkEdit(name: string, value: unknown): unknown {
  if (value !== null) return value;
  throw new UsageError(
    `${name} cannot be null, which would approve the gate's value as it is. Give another, or reject.`,
  );
}
