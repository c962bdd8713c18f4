import { statSync } from "node:fs";
import { RunError } from "../../contracts/errors.js";
import { locateProgram } from "../programs/locate-program.js";

export function findProgram(driver: string, command: string, { PATH }: Record<string, string>): string {
  const needs = `the driver "${driver}" needs the program ${JSON.stringify(command)}`;
  const hint = command.includes(" ") ? ' No shell reads "command": give its arguments in "args".' : "";
  return locateProgram(command, PATH, (notWhat) => `${needs}, which is not ${notWhat}.${hint}`);
}

export function checkFolder(driver: string, cwd: string | undefined): void {
  if (cwd === undefined || statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new RunError("input_invalid", `the cwd of the driver "${driver}", ${JSON.stringify(cwd)}, is not a folder`);
}
