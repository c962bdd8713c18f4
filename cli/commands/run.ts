import type { Command } from "commander";
import { findConfigFile, loadConfig } from "../../worker/config.js";
import { withClientOf } from "../connect.js";
import { exitCodes } from "../exit.js";
import { follow } from "../follow.js";
import { interruption } from "../interrupt.js";
import { reserveStdout } from "../print.js";
import { addRunFlags, type RunFlags, readInput } from "../run-flags.js";
import { acquireServer } from "../server.js";
import { shellCommand } from "../shell.js";

/** After Ctrl-C, calls in flight get this long to finish, so that they need not run again. */
const GRACE_MS = 5000;

export default function run(command: Command): void {
  addRunFlags(command)
    .summary("run a workflow, starting all that it needs")
    .description("Run one workflow: start a server and a worker, show progress, ask at gates, and print the result.")
    .argument("<paths...>", "files or folders that export workflows and drivers")
    .option("-w, --workflow <id>", "the workflow to run, when the files export several")
    .action(action);
}

async function action(paths: string[], flags: RunFlags & { workflow?: string }): Promise<void> {
  reserveStdout();
  const input = await readInput(flags);
  // With no config file here, the worker uses the config in a folder that `perdure build` made.
  const config = findConfigFile() === undefined ? undefined : await loadConfig();
  const interrupted = interruption();
  let started = false;
  interrupted.addEventListener("abort", () => {
    // Before the run starts, Ctrl-C exits at once. After, this is a deadline, as a driver may ignore its cancellation.
    setTimeout(() => process.exit(exitCodes.interrupted), started ? 2 * GRACE_MS : 0).unref();
  });

  // The server starts while the worker's code loads and the user's is bundled.
  const starting = acquireServer();
  const connection = starting.then((server) => server.connection);
  connection.catch(() => {});
  try {
    const { createWorker } = await import("../../worker/create-worker.js");
    const options = { paths, config, connection, promote: true, shutdownGraceTime: GRACE_MS };
    // One run must leave no schedule behind, nor remove those of files that it was not given.
    const worker = await createWorker({ ...options, schedules: false, catchStrayErrors: true });
    await withClientOf(await starting, config ?? {}, (connected) =>
      worker.runUntil(async () => {
        const { startOrAttach } = await import("../start-or-attach.js");
        started = true;
        const runId = await startOrAttach(connected, worker, input, flags);
        const continueCommand = shellCommand("run", paths, { id: runId });
        await follow(connected, runId, {
          interrupted,
          json: flags.json,
          atGates: "answer",
          continueCommand,
          serving: true,
        });
      }),
    );
  } catch (error) {
    // The worker also handles the signal, and its shutdown may fail what was in progress.
    if (!interrupted.aborted) throw error;
    process.exitCode = exitCodes.interrupted;
  } finally {
    await starting.then((server) => server.release()).catch(() => {});
  }
}
