import { statSync } from "node:fs";
import { RunError } from "../../contracts/errors.js";
import { locateProgram } from "../programs/locate-program.js";

export function findProgram(driver: string, command: string, { PATH }: Record<string, string>): string {
  const found = locateProgram(command, PATH);
  if ("path" in found) return found.path;
  throw new RunError(
    "no_route",
    `the driver "${driver}" needs the program ${JSON.stringify(command)}, which is not ` +
      `${found.missing}.` +
      (command.includes(" ") ? ' No shell reads "command": give its arguments in "args".' : ""),
  );
}

export function checkFolder(driver: string, cwd: string | undefined): void {
  if (cwd === undefined || statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new RunError("input_invalid", `the cwd of the driver "${driver}", ${JSON.stringify(cwd)}, is not a folder`);
}
