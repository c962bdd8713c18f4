import { type Command, InvalidArgumentError } from "commander";
import type { ClientContext } from "../client/context.js";
import type { RunFilter, RunList, RunSummary } from "../client/list.js";
import type { Tags } from "../contracts/tags.js";
import { parseTag } from "./run-flags.js";

export function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, 1 or more.");
}

export type FilterFlags = { workflow?: string; status?: string; tag?: Tags; since?: Date };

const MS_IN: Record<string, number> = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

function durationOf(text: string): number | undefined {
  const [, number, unit = ""] = /^(\d{1,5}(?:\.\d+)?)([smhdw])$/.exec(text) ?? [];
  return number === undefined ? undefined : Number(number) * (MS_IN[unit] as number);
}

export function parseDuration(text: string): number {
  const ms = durationOf(text);
  if (!ms) throw new InvalidArgumentError("Give a duration, such as 30s, 5m or 2h.");
  return ms;
}

/** Reads an age, or a time. A time with no offset is local, as those that `list` prints are. */
export function parseSince(text: string): Date {
  const age = durationOf(text);
  if (age !== undefined) return new Date(Date.now() - age);
  const [, day, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d.*))?$/.exec(text) ?? [];
  const since = new Date(`${day}T${time}`);
  // `Date` takes 30 February for a day in March.
  if (!Number.isNaN(since.getTime()) && new Date(`${day}`).toISOString().startsWith(`${day}`)) return since;
  throw new InvalidArgumentError(
    "Give an age, such as 90m, 2h or 7d, or a time, such as 2030-01-31 or 2030-01-31T09:00Z.",
  );
}

/** Adds the flags by which `list` selects runs. */
export function addFilterFlags(command: Command): Command<[], FilterFlags> {
  return command
    .option("-w, --workflow <id>", "only runs of this workflow")
    .option("-s, --status <status>", "only runs with this status, such as approval_required, failed or paused")
    .option("--tag <name=value>", "only runs with this tag; repeat it for more", parseTag)
    .option("--since <age|time>", "only runs that started since, such as 2h or 2030-01-31", parseSince);
}

/** Returns `undefined` if no filter is given. The client checks the status. */
export function filterOf({ workflow, status, tag: tags, since }: FilterFlags): RunFilter | undefined {
  return (workflow ?? status ?? tags ?? since) === undefined
    ? undefined
    : ({ workflow, status, tags, since } as RunFilter);
}

/**
 * Reads pages until there are `limit` runs. A run that closes meanwhile moves down the list, and is kept once. Of runs that
 * have had one id, the latest is kept.
 */
export async function readRuns(
  context: ClientContext,
  filter: RunFilter | undefined,
  { limit = Infinity, openOnly = false, closedOnly = false },
): Promise<RunList> {
  const { list } = await import("../client/list.js");
  const runs = new Map<string, RunSummary>();
  let cursor: string | undefined;
  do {
    const options = { ...filter, cursor, limit: Math.min(limit - runs.size, 1000) };
    const page = await context.call(() =>
      list(context, options, openOnly ? "open" : closedOnly ? "closed" : undefined),
    );
    for (const run of page.runs)
      if (run.started_at >= (runs.get(run.run_id)?.started_at ?? "")) runs.set(run.run_id, run);
    cursor = page.cursor;
  } while (cursor !== undefined && runs.size < limit);
  return { runs: [...runs.values()], cursor };
}
