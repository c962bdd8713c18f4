import type { Command } from "commander";
import type { RunFilter, RunSummary } from "../../client/list.js";
import type { RetryOptions } from "../../client/retry/retry.js";
import { isOpenStatus } from "../../contracts/run-status.js";
import { withClient } from "../connect.js";
import { UsageError } from "../exit.js";
import { readData } from "../input/read-data.js";
import { type Action, actOnMany, addSelection, refuseFilter } from "../many-runs.js";
import { note, oneLine, print, printJson } from "../print.js";
import { reportStart } from "../report-start.js";
import { readRuns } from "../run-filter.js";
import { parseDollars } from "../run-flags.js";
import { planLines } from "../view/plan.js";

/** A run that ended well is retried only on request, and never if it is a retry, or a repeat would retry it in turn. */
function needsRetry({ status, retry_of }: RunSummary, filter: RunFilter, { failedItems }: RetryOptions): boolean {
  if (status === "skipped") return filter.status === status;
  if (status === "succeeded") return retry_of === undefined && (filter.status === status || failedItems === true);
  return !isOpenStatus(status);
}

/** A run that has a retry is left to that retry, which the filter selects if it has failed in turn. */
async function retryAll(options: RetryOptions): Promise<Action> {
  const { describeRun } = await import("../../client/describe-run.js");
  const { notRetried } = await import("../../client/retry/not-retried.js");
  const { retry } = await import("../../client/retry/retry.js");
  return {
    verb: "Retry",
    async select({ context }, filter) {
      const runs = (await readRuns(context, filter, {})).runs.filter((run) => needsRetry(run, filter, options));
      return context.call(() => notRetried(context, runs, filter.workflow));
    },
    async act({ context }, { run_id: id, ended_at = "" }) {
      // An id names its latest run, which need not match the filter.
      const { startTime } = await context.call(() => describeRun(context, id));
      if (startTime > new Date(ended_at)) return { outcome: "replaced by a later run" };
      const { runId, created } = await context.call(() => retry(context, id, options, { firstOnly: true }));
      return { outcome: created ? "retried" : "retried already", retry_id: runId };
    },
  };
}

export default function retry(command: Command): void {
  addSelection(command, "the closed run's id")
    .summary("run closed runs again, reusing what succeeded")
    .description(
      "Start a run on the current code that reuses each step of a closed run whose path and input are the same.",
    )
    .option("-i, --input <json|@file|->", "another input: JSON, a JSON or YAML file, or stdin")
    .option("--from <step>", "fork: run this step again, and all that comes after it")
    .option("--failed-items", "also run again the items whose failures `collect` tolerated")
    .option(
      "--max-cost <usd>",
      "the most that the new run may spend, in US dollars (default: the first run's cap)",
      parseDollars,
    )
    .option("--id <run>", "the new run's id; a new one makes a sibling of any earlier retries")
    .option("--dry-run", "only show what would be reused, and what would run")
    .option("--wait", "show progress, ask at gates, and print the result")
    .option("--json", "print only the envelope on stdout; with filters, what became of each run")
    .action(async (earlier, flags) => {
      const { from, failedItems, maxCost: maxTotalCostUsd, id, wait, json } = flags;
      const options = { from, failedItems, maxTotalCostUsd, id };
      if (earlier === undefined) {
        if ((from ?? id ?? wait) !== undefined) throw new UsageError("--from, --id and --wait need one run's id.");
        if ((flags.input ?? flags.dryRun) !== undefined)
          throw new UsageError("--input and --dry-run need one run's id.");
        return actOnMany(flags, await retryAll(options));
      }
      refuseFilter(flags);
      const input = flags.input === undefined ? undefined : await readData("--input", flags.input);
      await withClient(async (connected) => {
        if (flags.dryRun) {
          const plan = await connected.client.planRetry(earlier, { ...options, input });
          return json ? printJson(plan) : print([`A retry of ${oneLine(earlier)}`, ...planLines(plan)].join("\n"));
        }
        const { runId, created } = await connected.client.retry(earlier, { ...options, input });
        if (!created) note(`Attached to ${oneLine(runId)}, which was there already. For another run, give a new --id.`);
        await reportStart(connected, runId, { wait, json });
      });
    });
}
