import type { Command } from "commander";
import type { RunSummary } from "../../client/list.js";
import type { Upgrade, UpgradeOptions } from "../../client/upgrade/upgrade.js";
import { type Connected, withClient } from "../connect.js";
import { exitCodes, UsageError } from "../exit.js";
import { interruption } from "../interrupt.js";
import { actOnAll, addSelection, confirm, type Result, refuseFilter, tally } from "../many-runs.js";
import { note, oneLine, print, printJson } from "../print.js";
import { type FilterFlags, filterOf, parseDuration, readRuns } from "../run-filter.js";
import { quote } from "../shell.js";
import { style } from "../style.js";
import { firstOf, plural } from "../view/format.js";
import { planKey, planLines } from "../view/plan.js";

type Row = Result & Partial<Pick<Upgrade, "from" | "to" | "plan" | "unaccepted">>;

const SHOWN_IDS = 3;

const rowOf = ({ runId: _, outcome, ...rest }: Upgrade): Row => ({
  ...rest,
  outcome: rest.unaccepted.length > 0 ? "refused" : outcome,
});

async function select({ context }: Connected, flags: FilterFlags & { version?: string }): Promise<string[]> {
  const { version } = flags;
  const filter = filterOf(flags);
  if (filter === undefined && version === undefined)
    throw new UsageError("give a run, or at least one of --workflow, --status, --tag, --since and --version.");
  const { runs } = await readRuns(context, filter, { openOnly: true });
  const oldestFirst = (a: RunSummary, b: RunSummary): number => Date.parse(a.started_at) - Date.parse(b.started_at);
  const ids = runs.sort(oldestFirst).map(({ run_id }) => run_id);
  if (version === undefined) return ids;
  const { runsOnVersion } = await import("../../client/upgrade/versions.js");
  const pinned = await context.call(() => runsOnVersion(context, version));
  return ids.filter((id) => pinned.has(id));
}

function showPlans(rows: Map<string, Row>, show: (line: string) => void): void {
  const groups = new Map<string, { ids: string[]; row: Row }>();
  for (const [id, row] of rows) {
    if (row.plan === undefined) continue;
    const key = JSON.stringify([row.from, planKey(row.plan), row.unaccepted]);
    groups.set(key, { ids: [...(groups.get(key)?.ids ?? []), id], row: groups.get(key)?.row ?? row });
  }
  for (const { ids, row } of groups.values()) {
    const { from, to, plan, unaccepted = [] } = row;
    const some = firstOf(ids.map(oneLine), SHOWN_IDS);
    show(`${style.bold(plural(ids.length, "run"))}, ${from} → ${to}  (${some})`);
    for (const line of plan === undefined ? [] : planLines(plan, unaccepted)) show(line);
    const flags = unaccepted.map((step) => `--accept ${quote(step)}`).join(" ");
    if (flags) show(style.red(`  Refused. To go on, add: ${oneLine(flags)}`));
  }
}

export default function upgrade(command: Command): void {
  addSelection(command, "the open run's id", "do not ask first")
    .summary("move open runs to the current code")
    .description("Show what the current version would do with open runs, and then move them to it. A run keeps its id.")
    .option("--version <version>", "only runs on the version that begins so")
    .option("--dry-run", "only show the plans")
    .option("--accept <step>", "accept the risk at this step; repeat it for more", (step, steps: string[] = []) => [
      ...steps,
      step,
    ])
    .option(
      "--max-wait <duration>",
      "how long to wait for a working run's calls, such as 5m (default: 1m)",
      parseDuration,
    )
    .option("--json", "print each run's plan, and what became of it")
    .action(async (runId, flags) => {
      const { accept, dryRun, json, yes, maxWait: waitMs } = flags;
      if (runId !== undefined) refuseFilter(flags);
      if (runId !== undefined && flags.version !== undefined)
        throw new UsageError("give a run or --version, not both.");
      await withClient(async (connected) => {
        const ids = runId === undefined ? await select(connected, flags) : [runId];
        const interrupted = interruption();
        const upgradeAll = async (some: string[], options: UpgradeOptions): Promise<Map<string, Row>> => {
          const act = async (id: string): Promise<Row> =>
            rowOf(await connected.client.upgrade(id, { accept, waitMs, ...options }));
          return runId === undefined
            ? actOnAll(some, act, interrupted, "refused")
            : new Map([[runId, await act(runId)]]);
        };

        const rows = await upgradeAll(ids, { dryRun: true });
        showPlans(rows, dryRun && !json ? print : note);
        const ready = ids.filter((id) => rows.get(id)?.outcome === "planned");
        const isAsked = !dryRun && ready.length > 0 && !interrupted.aborted;
        const goesOn = isAsked && (yes || (await confirm(`Upgrade ${plural(ready.length, "run")}?`)));
        if (goesOn) for (const [id, row] of await upgradeAll(ready, {})) rows.set(id, row);

        const results = ids.map((run_id) => ({ run_id, ...(rows.get(run_id) ?? { outcome: "not reached" }) }));
        const outcomes = results.map(({ outcome }) => (outcome === "current" ? "current already" : outcome));
        if (isAsked && !goesOn) note("Nothing was changed.");
        else note(results.length === 0 ? "0 runs to upgrade." : `${tally(outcomes)}.`);
        if (json) printJson(results);
        if (interrupted.aborted) process.exitCode = exitCodes.interrupted;
        else if ((isAsked && !goesOn) || results.some(({ outcome }) => outcome === "refused"))
          process.exitCode = exitCodes.failed;
      });
    });
}
