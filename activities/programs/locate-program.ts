import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** The script under which a long-lived program runs, so that it never outlives its worker. */
export const WARDEN = fileURLToPath(new URL("./warden.js", import.meta.url));

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/**
 * A command's path, or else what completes "which is not …". It is looked for from the worker's folder, never from
 * the one that it will run in, whose contents may be anyone's.
 */
export function locateProgram(command: string, PATH = ""): { path: string } | { missing: string } {
  const onPath = basename(command) === command;
  const folders = onPath ? [...PATH.split(delimiter).filter(Boolean), "node_modules/.bin"] : ["."];
  const path = folders.map((folder) => resolve(folder, command)).find(isProgram);
  return path === undefined ? { missing: onPath ? "on the worker's PATH" : "an executable file" } : { path };
}
