import type { Command } from "commander";
import { withClient } from "../connect.js";
import { note, oneLine } from "../print.js";
import { printEnvelope } from "../report.js";
import { style } from "../style.js";
import { styledStatus } from "../view/format.js";
import { failureLines, stallAdvice } from "../view/status-lines.js";

export default function cancel(command: Command): void {
  command
    .summary("cancel a run")
    .description("Cancel a run. Its children and the tools that it is running stop first.")
    .argument("<run>", "the run's id")
    .option("--reason <text>", "why, for the envelope")
    .option("--wait", "wait until the run has ended")
    .option("--json", "print only the envelope on stdout")
    .action((runId, { reason, wait, json }) =>
      withClient(async ({ client }) => {
        const { requested } = await client.cancel(runId, { reason });
        const name = style.bold(oneLine(runId));
        let envelope = await client.status(runId);
        if (envelope.status === "stalled") note(`${name} is to be cancelled. ${stallAdvice(envelope)}`);
        if (wait) envelope = await client.result(runId);

        const status = styledStatus(envelope.status);
        if (!requested) note(`Nothing changed: ${name} had ended already (${status}).`);
        else if (envelope.status !== "stalled") note([`${name} ${status}`, ...failureLines(envelope)].join("\n"));
        if (json) printEnvelope(envelope);
      }),
    );
}
