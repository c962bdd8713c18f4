import type { Command } from "commander";
import { type Connected, withClient } from "../connect.js";
import { type Action, actOnMany, addSelection, refuseFilter } from "../many-runs.js";
import { note, oneLine } from "../print.js";
import { printEnvelope } from "../report.js";
import { readRuns } from "../run-filter.js";
import { style } from "../style.js";
import { styledStatus } from "../view/format.js";
import { failureLines, stallAdvice } from "../view/status-lines.js";

type Flags = { reason?: string; wait?: boolean; json?: boolean };

async function cancelOne({ client }: Connected, runId: string, { reason, wait, json }: Flags): Promise<void> {
  const { requested } = await client.cancel(runId, { reason });
  const name = style.bold(oneLine(runId));
  let envelope = await client.status(runId);
  if (envelope.status === "stalled") note(`${name} is to be cancelled. ${stallAdvice(envelope)}`);
  if (wait) envelope = await client.result(runId);

  const status = styledStatus(envelope.status);
  if (!requested) note(`Nothing changed: ${name} had ended already (${status}).`);
  else if (envelope.status !== "stalled") note([`${name} ${status}`, ...failureLines(envelope)].join("\n"));
  if (json) printEnvelope(envelope);
}

const cancelAll = ({ reason, wait }: Flags): Action => ({
  verb: "Cancel",
  select: async ({ context }, filter) =>
    (await readRuns(context, filter, { openOnly: true })).runs.filter(({ status }) => wait || status !== "cancelling"),
  act: async ({ client }, { run_id }) => ({
    outcome: (await client.cancel(run_id, { reason })).requested ? "cancelling" : "ended already",
  }),
  // Every run is asked to stop before any is waited for.
  follow: wait ? async ({ client }, { run_id }) => ({ outcome: (await client.result(run_id)).status }) : undefined,
});

export default function cancel(command: Command): void {
  addSelection(command, "the run's id")
    .summary("cancel runs")
    .description("Cancel a run. Its children and the tools that it is running stop first.")
    .option("--reason <text>", "why, for the envelope")
    .option("--wait", "wait until the run has ended")
    .option("--json", "print only the envelope on stdout; with filters, what became of each run")
    .action(async (runId, flags) => {
      if (runId === undefined) return actOnMany(flags, cancelAll(flags));
      refuseFilter(flags);
      await withClient((connected) => cancelOne(connected, runId, flags));
    });
}
