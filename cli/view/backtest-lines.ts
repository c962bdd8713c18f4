import type { AskedAgent, BacktestReport, Ended, RunVerdict } from "../../contracts/backtest.js";
import { describeDifference } from "../../contracts/differences.js";
import { withoutIndexes } from "../../contracts/paths.js";
import { clip } from "../../contracts/text.js";
import { oneLine } from "../print.js";
import { style } from "../style.js";
import { table } from "../table.js";
import { count, dollars, firstOf, plural } from "./format.js";

const SHOWN = { ids: 2, differences: 3, groups: 20, agents: 50, outputBytes: 60 };

/** What a run is counted as, in the order in which the counts are given. */
const labels = {
  same: "the same",
  output: "with another output",
  status: "with another status",
  error: "with another error",
  calls: "with fewer calls",
  agents: "with the same ending from live agents",
  diverged: "diverge",
  unreadable: "unreadable",
};

const kindOf = ({ verdict, change = "output" }: RunVerdict): keyof typeof labels =>
  verdict === "changed" ? change : verdict;

/** Such as `200 runs: 171 the same, 6 with another output, 23 diverge`. */
function tally(runs: readonly RunVerdict[]): string {
  const counts = Object.entries(labels).flatMap(([kind, label]) => {
    const { length } = runs.filter((run) => kindOf(run) === kind);
    return length === 0 ? [] : `${count(length)} ${kind === "diverged" && length === 1 ? "diverges" : label}`;
  });
  return [plural(runs.length, "run"), counts.join(", ")].filter(Boolean).join(": ");
}

/** Returns the runs that have each key, the most frequent key first. */
function groupsOf(runs: readonly RunVerdict[], keysOf: (run: RunVerdict) => string[]): [string, RunVerdict[]][] {
  const groups = new Map<string, RunVerdict[]>();
  for (const run of runs) for (const key of keysOf(run)) groups.get(key)?.push(run) ?? groups.set(key, [run]);
  return [...groups].sort(([, a], [, b]) => b.length - a.length);
}

/** A step that has gone must be seen even if the ending differs too. */
function alsoUnused({ change, unused_steps: unused = [] }: RunVerdict): string {
  const steps = change === "calls" ? [] : [...new Set(unused.map(withoutIndexes))];
  return steps.length === 0 ? "" : `no longer taken: ${firstOf(steps, SHOWN.differences)}`;
}

/** Runs that differ at the same step and in the same fields have one cause, whatever their values. */
function causeOf(run: RunVerdict): string[] {
  const { verdict, step = "", reason, differences = [] } = run;
  const fields = new Set(differences.map(({ path }) => withoutIndexes(path)));
  return verdict === "same"
    ? []
    : [JSON.stringify([verdict, withoutIndexes(step), reason, [...fields].sort(), alsoUnused(run)])];
}

function idsOf(runs: readonly RunVerdict[]): string {
  const ids = runs.map(({ run_id }) => run_id);
  return style.dim(`(${oneLine(firstOf(ids, SHOWN.ids))})`);
}

/** The differences are those of the first run that the line names. */
function causeLine(runs: RunVerdict[]): string {
  const { verdict, step, reason = "", differences = [] } = runs[0] as RunVerdict;
  const path = runs.every((run) => run.step === step) ? step : step?.replace(/\[\d+\]/g, "[*]");
  const where = path ? `at \`${path}\`` : verdict;
  const how = [firstOf(differences.map(describeDifference), SHOWN.differences), alsoUnused(runs[0] as RunVerdict)];
  const said = [`${count(runs.length)} ${where}: ${clip(reason, 400)}`, ...how].filter(Boolean).map(oneLine);
  return `  ${[...said, idsOf(runs)].join("   ")}`;
}

function outcomeCells(ended: Ended | undefined): string[] {
  if (ended === undefined) return [style.dim("not reached"), ""];
  const { output, error, status, cost_usd: cost } = ended;
  const text = error?.code ?? (output === undefined ? status : JSON.stringify(output));
  return [clip(text, SHOWN.outputBytes), cost === undefined ? "" : dollars(cost)];
}

/** A step that was stopped, or that only one side has run to its end, would make the other side look dearer. */
function costLine(asked: AskedAgent[], spent: number): string {
  const whole = ({ before, after }: AskedAgent): boolean =>
    before?.status === "succeeded" && after.status === "succeeded";
  const compared = asked.filter(whole);
  const sum = (side: "before" | "after"): string =>
    dollars(compared.reduce((total, agent) => total + (agent[side]?.cost_usd ?? 0), 0));
  const both = `${plural(compared.length, "agent step")} answered both times: ${sum("before")} → ${sum("after")}.`;
  return `The backtest has spent ${dollars(spent)}.${compared.length > 0 ? ` ${both}` : ""}`;
}

function agentLines({ runs, cost_usd: spent = 0 }: BacktestReport): string[] {
  const asked = runs.flatMap(({ run_id, agents = [] }) => agents.map((agent) => ({ run_id, ...agent })));
  const rows = asked
    .slice(0, SHOWN.agents)
    .map(({ run_id, step, before, after }) => [run_id, step, ...outcomeCells(before), ...outcomeCells(after)]);
  const heading = ["RUN", "STEP", "BEFORE", "COST", "AFTER", "COST"].map(style.dim);
  return [
    "",
    costLine(asked, spent),
    ...(rows.length > 0 ? table([heading, ...rows]) : []),
    ...more(asked.length - rows.length, "step"),
  ];
}

const more = (left: number, noun: string): string[] =>
  left > 0 ? [style.dim(`  … and ${plural(left, `more ${noun}`)}, which --json gives`)] : [];

export function backtestLines(report: BacktestReport): string[] {
  const causes = groupsOf(report.runs, causeOf);
  const unrecorded = groupsOf(report.runs, (run) => run.unrecorded ?? []);
  return [
    tally(report.runs),
    ...causes.slice(0, SHOWN.groups).map(([, runs]) => causeLine(runs)),
    ...more(causes.length - SHOWN.groups, "cause"),
    ...unrecorded
      .slice(0, SHOWN.groups)
      .map(([what, runs]) => `  ${count(runs.length)} did not record ${oneLine(what)}   ${idsOf(runs)}`),
    ...(report.cost_usd === undefined ? [] : agentLines(report)),
  ];
}
