import { isAbsolute, relative } from "node:path";

/** Returns a file's path for a message: relative to the working folder if it is inside, and otherwise unchanged. */
export function showFile(file: string): string {
  const short = relative(process.cwd(), file);
  return short === "" || short.startsWith("..") || isAbsolute(short) ? file : short;
}
