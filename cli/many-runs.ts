// What `cancel`, `pause`, `unpause`, `retry` and `upgrade` do when they are given filters in place of a run.
import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import type { RunFilter, RunSummary } from "../client/list.js";
import { messageOf, RunError } from "../contracts/errors.js";
import { canAsk } from "./ask-at-gate.js";
import { type Connected, withClient } from "./connect.js";
import { exitCodes, UsageError } from "./exit.js";
import { interruption } from "./interrupt.js";
import { note, oneLine, printJson } from "./print.js";
import { addFilterFlags, type FilterFlags, filterOf } from "./run-filter.js";
import { style } from "./style.js";
import { count, plural } from "./view/format.js";
import { showCount } from "./view/show-count.js";

export type SelectionFlags = FilterFlags & { yes?: boolean; json?: boolean };

/** What became of one run. `outcome` is a few words, by which the runs are counted. */
export interface Result {
  outcome: string;
  retry_id?: string;
  error?: { code?: string; message: string };
}

export interface Action {
  /** The command's name, with a capital. */
  verb: string;
  /** Returns the runs to act on. All are read before any is touched, since acting changes what the filter matches. */
  select(connected: Connected, filter: RunFilter): Promise<RunSummary[]>;
  act(connected: Connected, run: RunSummary): Promise<Result>;
  /** Is called for each run once all have been acted on, and replaces its result. */
  follow?: Action["act"];
}

const RUNS_AT_ONCE = 16;

/** Lets a command take either one run, or `list`'s filters. */
export function addSelection(
  command: Command,
  run: string,
  yes = "with filters: do not ask first",
): Command<[string | undefined], SelectionFlags> {
  return addFilterFlags(command)
    .argument("[run]", `${run}; or select many runs with the filters`)
    .option("-y, --yes", yes);
}

/** Throws if a command was given both a run and a filter. */
export function refuseFilter(flags: FilterFlags): void {
  if (filterOf(flags) !== undefined) throw new UsageError("give a run or filters, not both.");
}

/**
 * Queued runs come first, since cancelling one that has a place lets the next begin. Then the oldest come first: cancelling
 * the last of a debounced burst lets the one before it begin, and retries are to queue in the order of their runs.
 */
const inTurn = (a: RunSummary, b: RunSummary): number =>
  Number(b.status === "queued") - Number(a.status === "queued") || Date.parse(a.started_at) - Date.parse(b.started_at);

export const tally = (words: string[]): string =>
  [...new Set(words)].map((word) => `${count(words.filter((each) => each === word).length)} ${word}`).join(", ");

export async function confirm(question: string): Promise<boolean> {
  if (!canAsk()) throw new UsageError("there is no terminal on which to ask. Add --yes to go on.");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.on("close", () => resolve("")));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ""), closed]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** Returns a result for each run that was reached before Ctrl-C. One that fails does not stop the others. */
export async function actOnAll(
  runs: string[],
  act: (runId: string) => Promise<Result>,
  interrupted: AbortSignal,
  failure = "failed",
): Promise<Map<string, Result>> {
  const results = new Map<string, Result>();
  const stopShowing = showCount(() => results.size, runs.length);
  const next = runs.values();
  const work = async (): Promise<void> => {
    for (const runId of next) {
      if (interrupted.aborted) return;
      const result = await act(runId).catch((error): Result => {
        const message = messageOf(error);
        note(`${style.red("✗")} ${oneLine(`${runId}: ${message}`)}`);
        return { outcome: failure, error: { code: RunError.is(error) ? error.code : undefined, message } };
      });
      results.set(runId, result);
    }
  };
  await Promise.all(Array.from({ length: RUNS_AT_ONCE }, work));
  stopShowing();
  return results;
}

export async function actOnMany(flags: SelectionFlags, action: Action): Promise<void> {
  const filter = filterOf(flags);
  if (filter === undefined)
    throw new UsageError("give a run, or at least one of --workflow, --status, --tag and --since.");
  await withClient(async (connected) => {
    const runs = (await action.select(connected, filter)).sort(inTurn);
    const matching = `${plural(runs.length, "run")} to ${action.verb.toLowerCase()}`;
    note(runs.length === 0 ? `${matching}.` : `${matching}: ${tally(runs.map(({ status }) => status))}.`);
    if (runs.length > 0 && !flags.yes && !(await confirm(`${action.verb} ${plural(runs.length, "run")}?`))) {
      process.exitCode = exitCodes.failed;
      return note("Nothing was changed.");
    }
    const interrupted = interruption();
    const byId = new Map(runs.map((run) => [run.run_id, run]));
    const each = (ids: string[], act: Action["act"]): Promise<Map<string, Result>> =>
      actOnAll(ids, (id) => act(connected, byId.get(id) as RunSummary), interrupted);
    const done = await each([...byId.keys()], action.act);
    if (action.follow !== undefined) {
      const acted = [...byId.keys()].filter((id) => done.get(id)?.error === undefined);
      for (const [id, result] of await each(acted, action.follow)) done.set(id, result);
    }
    const results = runs.map(({ run_id }) => ({ run_id, ...(done.get(run_id) ?? { outcome: "not reached" }) }));
    if (results.length > 0) note(`${tally(results.map(({ outcome }) => outcome))}.`);
    if (flags.json) printJson(results);
    if (interrupted.aborted) process.exitCode = exitCodes.interrupted;
    else if (results.some((result) => "error" in result)) process.exitCode = exitCodes.failed;
  });
}
