import type { Command } from "commander";
import { RunError } from "../../contracts/errors.js";
import { listChoices } from "../../contracts/text.js";
import { loadConfig } from "../../worker/config.js";
import { type Connected, withClientOf } from "../connect.js";
import { exitCodes, UsageError } from "../exit.js";
import { follow, noteRun } from "../follow.js";
import { interruption } from "../interrupt.js";
import { note, reserveStdout } from "../print.js";
import { addRunFlags, attachedNotice, type RunFlags, readInput, startOptions } from "../run-flags.js";
import { acquireServer } from "../server.js";
import { readSettings } from "../settings.js";
import { shellCommand } from "../shell.js";

interface Flags extends RunFlags {
  workflow?: string;
}

/** After Ctrl-C, calls in flight get this long to finish, so that they need not run again. */
const GRACE_MS = 5000;

export default function run(command: Command): void {
  command
    .summary("run a workflow, starting all that it needs")
    .description("Run one workflow: start a server and a worker, show progress, ask at gates, and print the result.")
    .argument("<paths...>", "files or folders that export workflows and drivers")
    .option("-w, --workflow <id>", "the workflow to run, when the files export several");
  addRunFlags(command).action(action);
}

async function action(paths: string[], flags: Flags): Promise<void> {
  reserveStdout();
  const input = await readInput(flags);
  const config = await loadConfig();
  const interrupted = interruption();
  let started = false;
  interrupted.addEventListener("abort", () => {
    // Before there is a run, there is nothing to take leave of. After, a driver may ignore its cancellation.
    setTimeout(() => process.exit(exitCodes.interrupted), started ? 2 * GRACE_MS : 0).unref();
  });

  // The server starts while the worker's code loads and the user's is bundled.
  const starting = acquireServer();
  const connection = starting.then((server) => server.connectionOptions);
  connection.catch(() => {});
  try {
    const { createWorker } = await import("../../worker/create-worker.js");
    const options = { ...readSettings(), paths, config, connection, promote: true, shutdownGraceTime: GRACE_MS };
    const worker = await createWorker(options);
    await withClientOf(await starting, config, (connected) =>
      worker.runUntil(async () => {
        const runId = await startOrAttach(connected, worker.workflows, input, flags, () => {
          started = true;
        });
        const goOn = shellCommand("run", paths, { id: runId });
        await follow(connected, runId, { interrupted, json: flags.json, atGates: "answer", goOn, serving: true });
      }),
    );
  } finally {
    await starting.then((server) => server.release()).catch(() => {});
  }
}

async function startOrAttach(
  { client, server, context }: Connected,
  workflows: readonly string[],
  input: unknown,
  flags: Flags,
  beforeStarting: () => void,
): Promise<string> {
  const { id } = flags;
  const { describeRun } = await import("../../client/describe-run.js");
  const earlier = id === undefined ? undefined : await context.call(() => describeRun(context, id)).catch(ifUnknown);
  if (earlier !== undefined && earlier.taskQueue !== server.taskQueue) {
    const queue = JSON.stringify(earlier.taskQueue);
    throw new UsageError(
      `the run ${JSON.stringify(id)} is on the task queue ${queue}. Set PERDURE_TASK_QUEUE to that.`,
    );
  }
  const workflow = earlier === undefined ? choose(workflows, flags.workflow) : (flags.workflow ?? earlier.type);
  beforeStarting();
  const { runId, created } = await client.start(workflow, input, startOptions(flags));
  if (!created) note(attachedNotice(flags));
  noteRun(server, runId);
  return runId;
}

function ifUnknown(error: unknown): undefined {
  if (RunError.is(error) && error.code === "unknown_run") return undefined;
  throw error;
}

function choose(workflows: readonly string[], asked: string | undefined): string {
  const chosen = asked ?? (workflows.length === 1 ? workflows[0] : undefined);
  if (chosen !== undefined && workflows.includes(chosen)) return chosen;
  const problem =
    asked === undefined ? "choose a workflow with --workflow" : `there is no workflow ${JSON.stringify(asked)}`;
  throw new UsageError(`${problem}. These files export: ${listChoices(workflows)}`);
}
