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

/** Temporal compiles a cron line and forgets it, but keeps its comment. So the line is its own comment. */
export function specOf(timing: Timing): { cronExpressions: string[]; timezone: string } {
  const { cron, timeZone } = normalizeTiming(timing);
  return { cronExpressions: [`${cron}#${cron}`], timezone: timeZone };
}

/** `cron` is empty if another tool has given the schedule times that were never a line. */
export function timingOf(spec: StoredSpec | null | undefined): Required<Timing> {
  const lines = [
    ...(spec?.structuredCalendar ?? []).map(({ comment }) => comment ?? ""),
    ...(spec?.interval ?? []).map(({ interval }) => every(Number(interval?.seconds))),
  ];
  return { cron: lines.length === 1 ? (lines[0] ?? "") : "", timeZone: spec?.timezoneName || "UTC" };
}
