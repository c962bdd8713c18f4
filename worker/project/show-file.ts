import { isAbsolute, relative } from "node:path";

/** A file as a message names it: relative to the working folder, if it is inside. */
export function showFile(file: string): string {
  const short = relative(process.cwd(), file);
  return short === "" || short.startsWith("..") || isAbsolute(short) ? file : short;
}
