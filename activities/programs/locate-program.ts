import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/**
 * Returns a command's path, or else the words that complete the error "…, which is not". A relative path starts from
 * the worker's folder, never from the folder that the program will run in, whose contents may be untrusted.
 */
export function locateProgram(command: string, PATH = ""): { path: string } | { missing: string } {
  const onPath = basename(command) === command;
  const folders = onPath ? [...PATH.split(delimiter).filter(Boolean), "node_modules/.bin"] : ["."];
  const path = folders.map((folder) => resolve(folder, command)).find(isProgram);
  return path === undefined ? { missing: onPath ? "on the worker's PATH" : "an executable file" } : { path };
}
