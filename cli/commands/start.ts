import { type Command, Option } from "commander";
import type { StartOptions } from "../../client/start.js";
import { isOpenStatus } from "../../contracts/run-status.js";
import { withClient } from "../connect.js";
import { follow, noteRun } from "../follow.js";
import { interruption } from "../interrupt.js";
import { note, oneLine, print } from "../print.js";
import { exitCodeOfRun, printEnvelope } from "../report.js";
import { addRunFlags, attachedNotice, type RunFlags, readInput, startOptions } from "../run-flags.js";
import { styledStatus } from "../view/format.js";
import { stallAdvice, troubleLines } from "../view/status-lines.js";

interface Flags extends RunFlags, Pick<StartOptions, "ifExists"> {
  wait?: boolean;
}

export default function start(command: Command): void {
  command
    .summary("start a run for a worker to serve")
    .description("Start a run and print its id. A worker, from `dev` or `worker`, serves it.")
    .argument("<workflow>", "the workflow's id");
  addRunFlags(command)
    .addOption(
      new Option("--if-exists <policy>", "what to do when --id is taken")
        .choices(["attach", "fail", "new"])
        .default("attach"),
    )
    .option("--wait", "show progress, ask at gates, and print the result")
    .action(action);
}

async function action(workflow: string, flags: Flags): Promise<void> {
  const input = await readInput(flags);
  await withClient(async (connected) => {
    const { client, server } = connected;
    const { runId, created } = await client.start(workflow, input, {
      ...startOptions(flags),
      ifExists: flags.ifExists,
    });
    if (!created) note(attachedNotice(flags));
    if (flags.wait) {
      const interrupted = interruption();
      noteRun(server, runId);
      return follow(connected, runId, { interrupted, json: flags.json, atGates: "answer" });
    }
    if (!flags.json) print(oneLine(runId));

    // One look tells the caller of a misspelt workflow, a wrong input or a missing worker.
    const envelope = await client.status(runId);
    if (flags.json) printEnvelope(envelope);
    if (envelope.status === "stalled") note(stallAdvice(envelope));
    if (isOpenStatus(envelope.status)) return;
    note([`The run has ended: ${styledStatus(envelope.status)}`, ...troubleLines(envelope)].join("\n"));
    process.exitCode = exitCodeOfRun(envelope);
  });
}
