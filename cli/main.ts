#!/usr/bin/env node
// To add a command, add a file to commands/. Its name is the command's, and its default export is a
// `(command: Command) => void` that gives it a description, arguments, options and an action. Only the command that
// was asked for is loaded, but `--help` loads them all, so import the worker's code inside the action.
//
//   connect.ts   `withClient`, for commands that talk to runs
//   server.ts    `withServer`: the configured Temporal server, or else the embedded one
//   print.ts     `print` and `printJson` for stdout, `note` for stderr; all keep control characters off the terminal
//   style.ts     colours; table.ts, columns; shell.ts, commands to paste
//   input/       `readData`: a flag's `json|@file|-`; run-flags.ts, the flags that start a run
//   many-runs.ts `actOnMany`: for a command that takes the flags of run-filter.ts in place of a run
//   follow.ts    `follow`: shows a run's progress, asks at its gates, and reports how it ended
//   exit.ts      the exit codes. An action throws to fail (`UsageError` exits with 2), or sets `process.exitCode`.
import { readdirSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { RunError } from "../contracts/errors.js";
import { perdureVersion } from "../worker/version.js";
import { exitCodeOfError, exitCodes, noteError, UsageError } from "./exit.js";
import { flush, note } from "./print.js";

/** The order of `--help`: these commands, in the order in which a user meets them, then the others by name. */
const leading =
  "init run dev worker serve start status transcript list pending approve resume pause unpause cancel retry backtest upgrade schedule".split(
    " ",
  );

const environmentHelp = `
Environment:
  TEMPORAL_ADDRESS         the server; without one, Perdure starts its own
  TEMPORAL_NAMESPACE       and TEMPORAL_API_KEY, TEMPORAL_TLS_*, TEMPORAL_PROFILE
  PERDURE_TASK_QUEUE       default: perdure
  PERDURE_HOME             holds its own server's runs; default: ./.perdure
  PERDURE_STORAGE          a folder or s3://bucket/prefix; default: in the home
  PERDURE_ENCRYPTION_KEYS  name:base64,… to encrypt payloads and stored values
  PERDURE_ENCRYPTION       "required" refuses what is not encrypted
  PERDURE_LOG_LEVEL        of a worker's own log; default: warn

Exit codes:
  0 success, 1 failure, 2 wrong usage or input, 3 parked at a gate`;

function commandNames(): string[] {
  const names = readdirSync(new URL("commands", import.meta.url))
    .filter((file) => file.endsWith(".js"))
    .map((file) => file.slice(0, -".js".length));
  return [...new Set([...leading.filter((name) => names.includes(name)), ...names.sort()])];
}

async function main(asked: string | undefined): Promise<void> {
  const program = new Command("perdure")
    .description("A durable runtime for agent workflows, on Temporal")
    .version(perdureVersion)
    // So that `upgrade` can have a `--version` of its own.
    .enablePositionalOptions()
    .addHelpText("after", environmentHelp)
    .configureOutput({ outputError: (text) => note(text.trimEnd()) })
    .showHelpAfterError("Add --help to see the usage.")
    .exitOverride();

  const names = commandNames();
  for (const name of asked !== undefined && names.includes(asked) ? [asked] : names) {
    const module: { default: (command: Command) => void } = await import(`./commands/${name}.js`);
    module.default(program.command(name));
  }
  await program.parseAsync();
}

/** Says why a command failed, and sets its exit code. */
function reportFailure(error: unknown): void {
  if (error instanceof CommanderError) {
    // Commander has printed the help or the mistake already.
    process.exitCode = error.exitCode === 0 ? exitCodes.success : exitCodes.usage;
    return;
  }
  noteError(error);
  if (RunError.is(error)) process.exitCode = exitCodeOfError(error);
  else process.exitCode = error instanceof UsageError ? exitCodes.usage : exitCodes.failed;
}

await main(process.argv[2]).catch(reportFailure);
await flush();
// A user's module may still hold a socket or a timer, which would keep the process alive.
process.exit();
