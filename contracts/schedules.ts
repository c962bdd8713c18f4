import { onceEach } from "./clock-changes.js";
import { cronProblem, timeZoneProblem } from "./cron.js";

/** Keys of a schedule's memo. A codec hides a memo's values, so the key alone says who made the schedule. */
export const scheduleMemos = { client: "perdure.schedule", manifest: "perdure.trigger" } as const;

/** In the order of Temporal's `ScheduleOverlapPolicy`, from 1 on. */
export const overlaps = ["skip", "buffer_one", "buffer_all", "cancel_other", "terminate_other", "allow_all"] as const;

export type Overlap = (typeof overlaps)[number];

export interface Timing {
  cron: string;
  /** An IANA name. Default: UTC. */
  timeZone?: string;
}

/** As much of Temporal's `ScheduleSpec` message as gives a timing back. */
interface StoredSpec {
  structuredCalendar?: { comment?: string | null }[] | null;
  interval?: { interval?: { seconds?: unknown } | null }[] | null;
  timezoneName?: string | null;
}

const unitSeconds = { d: 86_400, h: 3600, m: 60, s: 1 };

function every(seconds: number): string {
  const [unit, size] = Object.entries(unitSeconds).find(([, size]) => seconds % size === 0) ?? ["s", 1];
  return `@every ${seconds / size}${unit}`;
}

/** A valid timing, in the one form that `timingOf` gives it back in. */
export function normalizeTiming({ cron, timeZone = "UTC" }: Timing): Required<Timing> {
  if (!cron.includes("@every")) return { cron: cron.trim().replace(/\s+/g, " "), timeZone };
  const terms = cron.match(/\d+[dhms]/g) ?? [];
  const sizeOf = (term: string): number => unitSeconds[term.at(-1) as keyof typeof unitSeconds];
  return { cron: every(terms.reduce((sum, term) => sum + Number.parseInt(term, 10) * sizeOf(term), 0)), timeZone };
}

/**
 * A spec cannot name an instant. But intervals count from 1970, so one as long as the time since then comes at that
 * instant, and not again for over 50 years.
 */
const isInstant = (seconds: number): boolean => seconds > 50 * 365 * unitSeconds.d;

interface Spec {
  cronExpressions: string[];
  intervals: { every: number }[];
  timezone: string;
}

/** Temporal compiles a cron line and forgets it, but keeps its comment. So the user's line is the comment. */
export function specOf(timing: Timing): Spec {
  const { cron, timeZone } = normalizeTiming(timing);
  const { lines, instants } = onceEach(cron, timeZone, new Date().getUTCFullYear());
  return {
    cronExpressions: lines.map((line) => `${line}#${cron}`),
    intervals: instants.map((instant) => ({ every: instant })),
    timezone: timeZone,
  };
}

/** `cron` is empty if another tool has given the schedule times that were never a line. */
export function timingOf(spec: StoredSpec | null | undefined): Required<Timing> {
  const periods = (spec?.interval ?? []).map(({ interval }) => Number(interval?.seconds));
  const comments = (spec?.structuredCalendar ?? []).map(({ comment }) => comment ?? "");
  const lines = new Set([
    ...comments,
    ...periods.filter((each) => comments.length === 0 || !isInstant(each)).map(every),
  ]);
  const [line = ""] = lines;
  return { cron: lines.size === 1 ? line : "", timeZone: spec?.timezoneName || "UTC" };
}

/** Whether a stored spec lacks the instants that `specOf` would give its timing, as one from version 0.1.0 does. */
export function missesClockChanges(spec: StoredSpec | null | undefined): boolean {
  const timing = timingOf(spec);
  if (spec?.interval?.length || cronProblem(timing.cron) || timeZoneProblem(timing.timeZone)) return false;
  return specOf(timing).intervals.length > 0;
}
