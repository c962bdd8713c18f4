import { UsageError } from "../exit.js";

/** A fault at an offset in a text. It gives the line and the column, and not the text, which may hold a secret. */
export function faultAt(place: string, text: string, offset: number, problem: string): UsageError {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return new UsageError(`${place}, line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: ${problem}`);
}

export const INEXACT_NUMBER = "this integer is too large to keep its digits. Put it in quotes, as a string.";

/** Whether this is an integer, such as a 64-bit id, that would silently become another as a JavaScript number. */
export const isInexact = (source: string): boolean =>
  /^[-+]?\d{16,}$/.test(source) && String(Number(source)) !== source.replace(/^\+/, "");
