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
//   follow.ts    `follow`: shows a run's progress, asks at its gates, and reports how it ended
//   exit.ts      the exit codes. An action throws to fail (`UsageError` exits with 2), or sets `process.exitCode`.
import { readdirSync } from "node:fs";
import { Command } from "commander";
import { perdureVersion } from "../worker/version.js";
import { exit, reportFailure } from "./exit.js";
import { note } from "./print.js";

/** The order of `--help`: a run's life first, then any other command by name. */
const leading = "init run dev worker start status list pending approve resume cancel retry schedule".split(" ");

const environmentHelp = `
Environment:
  TEMPORAL_ADDRESS         the server; without one, Perdure starts its own
  TEMPORAL_NAMESPACE       and TEMPORAL_API_KEY, TEMPORAL_TLS_*, TEMPORAL_PROFILE
  PERDURE_TASK_QUEUE       default: perdure
  PERDURE_HOME             holds its own server's runs; default: ./.perdure
  PERDURE_STORAGE          a folder or s3://bucket/prefix; default: in the home
  PERDURE_ENCRYPTION_KEYS  name:base64,… to encrypt payloads and stored values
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

await main(process.argv[2]).catch(reportFailure);
await exit();
