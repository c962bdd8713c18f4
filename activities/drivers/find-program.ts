import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";
import { RunError } from "../../contracts/errors.js";

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** It is looked for from the worker's folder, never from the one that it will run in, whose contents may be anyone's. */
export function findProgram(driver: string, command: string, { PATH = "" }: Record<string, string>): string {
  const onPath = basename(command) === command;
  const folders = onPath ? [...PATH.split(delimiter).filter(Boolean), "node_modules/.bin"] : ["."];
  const found = folders.map((folder) => resolve(folder, command)).find(isProgram);
  if (found !== undefined) return found;
  throw new RunError(
    "no_route",
    `the driver "${driver}" needs the program ${JSON.stringify(command)}, which is not ` +
      `${onPath ? "on the worker's PATH" : "an executable file"}.` +
      (command.includes(" ") ? ' No shell reads "command": give its arguments in "args".' : ""),
  );
}

export function checkFolder(driver: string, cwd: string | undefined): void {
  if (cwd === undefined || statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new RunError("input_invalid", `the cwd of the driver "${driver}", ${JSON.stringify(cwd)}, is not a folder`);
}
