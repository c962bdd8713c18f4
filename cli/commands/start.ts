import { type Command, Option } from "commander";
import { withClient } from "../connect.js";
import { note } from "../print.js";
import { reportStart } from "../report-start.js";
import { addRunFlags, attachedNotice, readInput, startOptions } from "../run-flags.js";

export default function start(command: Command): void {
  addRunFlags(command)
    .summary("start a run for a worker to serve")
    .description("Start a run and print its id. A worker, from `dev` or `worker`, serves it.")
    .argument("<workflow>", "the workflow's id")
    .addOption(
      new Option("--if-exists <policy>", "what to do when --id is taken")
        .choices(["attach", "fail", "new"])
        .default("attach"),
    )
    .option("--wait", "show progress, ask at gates, and print the result")
    .action(async (workflow, flags) => {
      const input = await readInput(flags);
      await withClient(async (connected) => {
        const options = { ...startOptions(flags), ifExists: flags.ifExists };
        const { runId, created } = await connected.client.start(workflow, input, options);
        if (!created) note(attachedNotice(flags));
        await reportStart(connected, runId, flags);
      });
    });
}
