import { isAbsolute, relative } from "node:path";
import { RunError } from "../../contracts/errors.js";

/** A mistake in the user's files, config or options. Its message is complete, so a terminal needs no stack. */
export class ProjectError extends RunError {
  constructor(reason: string, options?: ErrorOptions) {
    super("invalid_workflow", reason);
    // It is no run's failure, and may be about the config or the server, so the code would only mislead a reader.
    this.message = reason;
    if (options !== undefined) this.cause = options.cause;
  }
}

/** A file as a message names it: relative to the working folder, if it is inside. */
export function showFile(file: string): string {
  const short = relative(process.cwd(), file);
  return short === "" || short.startsWith("..") || isAbsolute(short) ? file : short;
}
