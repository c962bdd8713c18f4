import { mkdir } from "node:fs/promises";
import type { Command } from "commander";
import type { ClientContext } from "../../client/context.js";
import type { PastRun } from "../../contracts/backtest.js";
import { messageOf } from "../../contracts/errors.js";
import { loadConfig } from "../../worker/config.js";
import { withClientOf } from "../connect.js";
import { exitCodes, UsageError } from "../exit.js";
import { interruption } from "../interrupt.js";
import { refuseFilter } from "../many-runs.js";
import { note, oneLine, print, printJson, reserveStdout } from "../print.js";
import { addFilterFlags, type FilterFlags, filterOf, parseCount, readRuns } from "../run-filter.js";
import { parseDollars } from "../run-flags.js";
import { withServer } from "../server.js";
import { backtestLines } from "../view/backtest-lines.js";
import { plural } from "../view/format.js";
import { showCount } from "../view/show-count.js";

type Choice = FilterFlags & { run?: string[]; last?: number };

/** Finding none is an error, since a check of nothing would let any deploy pass. */
async function chooseRuns(context: ClientContext, flags: Choice): Promise<string[]> {
  if (flags.run !== undefined) return [...new Set(flags.run)];
  const filter = filterOf(flags);
  const { runs } = await readRuns(context, filter, { limit: flags.last, closedOnly: true });
  if (runs.length > 0) return runs.map(({ run_id }) => run_id);
  const which = `no closed run on the task queue ${JSON.stringify(context.taskQueue)}${filter ? " matches" : ""}`;
  throw new UsageError(`there is nothing to test: ${which}. \`perdure list\` shows the runs that there are.`);
}

async function makeFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true }).catch((error) => {
    throw new UsageError(`--save needs a folder, and ${oneLine(path)} cannot be one: ${messageOf(error)}`);
  });
}

/** On a worker, a promise that a selector leaves rejected does no harm to its run, so here it must not end the command. */
function noteStrayRejections(): void {
  process.once("unhandledRejection", (error) => {
    note(`The code has left a promise rejected, which a run ignores: ${oneLine(messageOf(error))}`);
  });
  process.on("unhandledRejection", () => {});
}

export default function backtest(command: Command): void {
  addFilterFlags(command)
    .summary("try new code on past runs, calling nothing")
    .description(
      "Run the files' code over the histories of closed runs, and say which would go another way. It calls no driver " +
        "and no model, and exits with 0 only if every run is the same.",
    )
    .argument("<paths...>", "files or folders with the new code")
    .option("--run <id>", "this run; repeat it for more", (id, ids: string[] = []) => [...ids, id])
    .option("-n, --last <count>", "only so many runs, the latest to end (default: all)", parseCount)
    .option("--live-agents", "really ask the agent steps that differ; their tools are still not called")
    .option("--max-cost <usd>", "with --live-agents: the most that the whole backtest may spend", parseDollars)
    .option("--save <folder>", "also write the runs as files, for `backtest` in perdure/testing")
    .option("--json", "print only the report on stdout")
    .action(async (paths, flags) => {
      const { liveAgents, maxCost: maxCostUsd, save } = flags;
      if (liveAgents && maxCostUsd === undefined) throw new UsageError("--live-agents needs a cap: add --max-cost.");
      if (!liveAgents && maxCostUsd !== undefined)
        throw new UsageError("--max-cost needs --live-agents: nothing else costs money.");
      if (flags.run !== undefined) refuseFilter(flags);
      if (flags.run !== undefined && flags.last !== undefined) throw new UsageError("give --run or --last, not both.");

      reserveStdout();
      const { backtestRuns, loadWorkflows } = await import("../../worker/backtest/backtest-runs.js");
      const { serverHistories } = await import("../../client/backtest/history-source.js");
      const { readPastRun } = await import("../../client/backtest/read-past-run.js");
      const { readAndSave } = await import("../../client/backtest/saved-runs.js");
      const config = await loadConfig();
      const workflows = await loadWorkflows(paths);

      const test = async ({ context }: { context: ClientContext }): Promise<void> => {
        const runIds = await chooseRuns(context, flags);
        if (save !== undefined) await makeFolder(save);
        const source = serverHistories(context);
        let saved = 0;
        const read = async (runId: string): Promise<PastRun> => {
          if (save === undefined) return readPastRun(source, runId);
          const past = await readAndSave(source, runId, save);
          saved++;
          return past;
        };
        noteStrayRejections();
        const signal = interruption();
        let done = 0;
        const stopShowing = showCount(() => done, runIds.length);
        const report = await backtestRuns(runIds, {
          ...{ workflows, config, maxCostUsd, signal, read, storage: context.storage },
          onVerdict: () => done++,
        }).finally(stopShowing);

        if (flags.json) printJson(report);
        else print(backtestLines(report).join("\n"));
        if (save !== undefined) note(`Saved ${plural(saved, "run")} to ${oneLine(save)}. The files hold real data.`);
        if (signal.aborted) note(`Stopped, with ${plural(runIds.length - done, "run")} not tested.`);
        const allSame = report.runs.every(({ verdict }) => verdict === "same");
        process.exitCode = signal.aborted ? exitCodes.interrupted : allSame ? exitCodes.success : exitCodes.failed;
      };
      await withServer((server) => withClientOf(server, config, test));
    });
}
