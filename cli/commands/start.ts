import { type Command, Option } from "commander";
import type { StartOptions } from "../../client/start.js";
import { withClient } from "../connect.js";
import { note } from "../print.js";
import { reportStart } from "../report-start.js";
import { addRunFlags, attachedNotice, type RunFlags, readInput, startOptions } from "../run-flags.js";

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
    const options = { ...startOptions(flags), ifExists: flags.ifExists };
    const { runId, created } = await connected.client.start(workflow, input, options);
    if (!created) note(attachedNotice(flags));
    await reportStart(connected, runId, flags);
  });
}
