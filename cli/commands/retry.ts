import type { Command } from "commander";
import { withClient } from "../connect.js";
import { note, oneLine } from "../print.js";
import { reportStart } from "../report-start.js";
import { parseDollars } from "../run-flags.js";

export default function retry(command: Command): void {
  command
    .summary("run a closed run again, reusing what succeeded")
    .description(
      "Start a run on the current code that reuses each step of a closed run whose path and input are the same.",
    )
    .argument("<run>", "the closed run's id")
    .option("--from <step>", "fork: run this step again, and all that comes after it")
    .option("--failed-items", "also run again the items whose failures `collect` tolerated")
    .option(
      "--max-cost <usd>",
      "the most that the new run may spend, in US dollars (default: the first run's cap)",
      parseDollars,
    )
    .option("--id <run>", "the new run's id; a new one makes a sibling of any earlier retries")
    .option("--wait", "show progress, ask at gates, and print the result")
    .option("--json", "print only the envelope on stdout")
    .action((earlier, { maxCost, wait, json, ...options }) =>
      withClient(async (connected) => {
        const { runId, created } = await connected.client.retry(earlier, { ...options, maxTotalCostUsd: maxCost });
        if (!created) note(`Attached to ${oneLine(runId)}, which was there already. For another run, give a new --id.`);
        await reportStart(connected, runId, { wait, json });
      }),
    );
}
