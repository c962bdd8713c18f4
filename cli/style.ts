import stringWidth from "fast-string-width";

// A style is marked with Unicode noncharacters, which are reserved for a program's own use, and becomes an escape
// sequence only when it is written. That way every control character in a line can be escaped, whoever wrote it, and
// each stream decides for itself whether to use colour.
const codes = [1, 2, 22, 31, 32, 33, 36, 39];
const FIRST_MARK = 0xfdd0;
const marks = /[\ufdd0-\ufdd7]/g;

const mark = (code: number): string => String.fromCharCode(FIRST_MARK + codes.indexOf(code));

const between =
  (open: number, close: number) =>
  (text: string): string =>
    text === "" ? "" : `${mark(open)}${text}${mark(close)}`;

export const style = {
  bold: between(1, 22),
  dim: between(2, 22),
  red: between(31, 39),
  green: between(32, 39),
  yellow: between(33, 39),
  cyan: between(36, 39),
};

export const unstyled = (text: string): string => text.replace(marks, "");

/** Turns styles into escape sequences, or drops them where the stream takes no colour. */
export function paint(text: string, stream: NodeJS.WriteStream): string {
  const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return coloured ? text.replace(marks, (found) => `\x1b[${codes[found.charCodeAt(0) - FIRST_MARK]}m`) : unstyled(text);
}

/** Returns how many columns of a terminal the text takes. */
export const widthOf = (text: string): number => stringWidth(unstyled(text));
