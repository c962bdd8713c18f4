import { positionAt } from "../../manifests/decode-text.js";
import { UsageError } from "../exit.js";

/** Returns an error with the line and column of `offset`. It does not quote the text, which may hold a secret. */
export function syntaxError(source: string, text: string, offset: number, problem: string): UsageError {
  const { line, column } = positionAt(text, offset);
  return new UsageError(`${source}, line ${line}, column ${column}: ${problem}`);
}

export const INEXACT_NUMBER = "this integer is too large to keep its digits. Put it in quotes, as a string.";

/** Whether this is an integer, such as a 64-bit id, that would silently become another as a JavaScript number. */
export const isInexact = (literal: string): boolean =>
  /^[-+]?\d{16,}$/.test(literal) && String(Number(literal)) !== literal.replace(/^\+/, "");
