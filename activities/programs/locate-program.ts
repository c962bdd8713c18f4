import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";
import { RunError } from "../../contracts/errors.js";

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Returns the first executable file of this name in the folders that `PATH` lists. */
export function searchPath(name: string, PATH = ""): string | undefined {
  const folders = PATH.split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isExecutable);
}

/**
 * Returns a command's path, or throws the message that `explain` makes from what the command "is not". A relative path
 * starts from the worker's folder, never from the folder that the program will run in, whose contents may be untrusted.
 */
export function locateProgram(command: string, PATH = "", explain: (notWhat: string) => string): string {
  const onPath = basename(command) === command;
  const path = searchPath(command, onPath ? `${PATH}${delimiter}node_modules/.bin` : ".");
  if (path !== undefined) return path;
  throw new RunError("no_route", explain(onPath ? "on the worker's PATH" : "an executable file"));
}
