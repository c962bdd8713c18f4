import type { Command } from "commander";
import type { PauseReceipt } from "../client/pause.js";
import { withClient } from "./connect.js";
import { actOnMany, addSelection, refuseFilter } from "./many-runs.js";
import { note, oneLine, printJson } from "./print.js";
import { readRuns } from "./run-filter.js";
import { style } from "./style.js";

/** Gives `pause` or `unpause` its arguments and its action. */
export function pauseCommand(command: Command, method: "pause" | "unpause"): void {
  const words: Record<PauseReceipt["outcome"], string> = {
    taken: `${method}d`,
    unchanged: method === "pause" ? "paused already" : "not paused",
    ended: "ended or being cancelled",
    queued: `to be ${method}d when a worker serves it`,
  };
  addSelection(command, "the run's id")
    .option("--json", "print only JSON on stdout")
    .action(async (runId, flags) => {
      if (runId === undefined) {
        return actOnMany(flags, {
          verb: method === "pause" ? "Pause" : "Unpause",
          // The index may not show yet that a run is paused, so each run is asked.
          select: async ({ context }, filter) => (await readRuns(context, filter, { openOnly: true })).runs,
          act: async ({ client }, { run_id }) => ({ outcome: words[(await client[method](run_id)).outcome] }),
        });
      }
      refuseFilter(flags);
      const receipt = await withClient(({ client }) => client[method](runId));
      note(`${style.bold(oneLine(runId))} is ${words[receipt.outcome]}.`);
      if (flags.json) printJson(receipt);
    });
}
