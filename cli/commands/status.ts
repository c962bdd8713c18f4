import type { Command } from "commander";
import { withClient } from "../connect.js";
import { follow } from "../follow.js";
import { interruption } from "../interrupt.js";
import { print } from "../print.js";
import { printEnvelope } from "../report.js";
import { openGates } from "../view/gate-lines.js";
import { statusLines } from "../view/status-lines.js";

export default function status(command: Command): void {
  command
    .summary("show a run")
    .description("Show a run: its status, steps, open gates, cost, evidence and result.")
    .argument("<run>", "the run's id")
    .option("--watch", "show steps and agents' text until the run ends, and exit as `run` would")
    .option("--json", "print only the envelope on stdout")
    .action((runId, { watch, json }) =>
      withClient(async (connected) => {
        if (watch) return follow(connected, runId, { interrupted: interruption(), json, atGates: "wait" });
        const envelope = await connected.client.status(runId);
        if (json) printEnvelope(envelope);
        else print(statusLines(envelope, await openGates(connected.context, envelope)).join("\n"));
      }),
    );
}
