import { clip } from "./text.js";

interface CronField {
  label: string;
  least: number;
  most: number;
  /** The names of its values, from `least` on. */
  names?: string[];
}

const cronFields: CronField[] = [
  { label: "minute", least: 0, most: 59 },
  { label: "hour", least: 0, most: 23 },
  { label: "day of the month", least: 1, most: 31 },
  {
    label: "month",
    least: 1,
    most: 12,
    names: "january february march april may june july august september october november december".split(" "),
  },
  {
    label: "day of the week",
    least: 0,
    most: 7,
    names: "sunday monday tuesday wednesday thursday friday saturday".split(" "),
  },
];

const daysInMonth = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

const quoted = (text: string): string => JSON.stringify(clip(text, 60));

/** The values that a field's text names, or `undefined` if it is wrong. */
function valuesOf(text: string, { least, most, names = [] }: CronField): number[] | undefined {
  const numberOf = (word: string): number => {
    const named = word.length < 3 ? -1 : names.findIndex((name) => name.startsWith(word.toLowerCase()));
    return named === -1 ? Number(word) : named + least;
  };
  const values: number[] = [];
  for (const part of text.split(",")) {
    const match = /^(?:\*|([a-z]+|\d+)(?:-([a-z]+|\d+))?)(?:\/(0*[1-9]\d*))?$/i.exec(part);
    if (match === null) return undefined;
    const [, first, last, step] = match;
    const from = first === undefined ? least : numberOf(first);
    const to = last !== undefined ? numberOf(last) : first === undefined || step !== undefined ? most : from;
    if (!(least <= from && from <= to && to <= most)) return undefined;
    for (let value = from; value <= to; value += Number(step ?? 1)) values.push(value);
  }
  return values;
}

const namedLines = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

type CronValues = Record<"minutes" | "hours" | "days" | "months" | "weekdays", number[]>;

/** The values that a valid line names, in order, with Sunday as 0. Returns `undefined` for a period. */
export function cronValues(line: string): CronValues | undefined {
  if (line.startsWith("@every")) return undefined;
  const parts = (namedLines.get(line) ?? line).split(/\s+/);
  const [minutes = [], hours = [], days = [], months = [], weekdays = []] = cronFields.map((field, index) => {
    const values = (valuesOf(parts[index] ?? "", field) ?? []).map((value) => (index === 4 ? value % 7 : value));
    return [...new Set(values)].sort((a, b) => a - b);
  });
  return { minutes, hours, days, months, weekdays };
}

/** What is wrong with a cron line, if anything. */
export function cronProblem(text: string): string | undefined {
  const line = text.trim();
  if (namedLines.has(line)) return undefined;
  if (line.startsWith("@every")) {
    const fits = /^@every (\d{1,5}[dhms])+$/.test(line) && /[1-9]/.test(line);
    return fits ? undefined : `needs a period above 0, as in "@every 90s" or "@every 1h30m", not ${quoted(line)}`;
  }
  const parts = line.split(/\s+/);
  if (parts.length !== cronFields.length) {
    return `needs five fields, as in "30 6 * * FRI", or a name such as @daily, not ${quoted(line)}`;
  }
  const values = cronFields.map((field, index) => valuesOf(parts[index] ?? "", field));
  const wrong = values.indexOf(undefined);
  const field = cronFields[wrong];
  if (field !== undefined) {
    return `${quoted(parts[wrong] ?? "")} is no ${field.label}: those run from ${field.least} to ${field.most}`;
  }
  const [, , days = [], months = []] = values;
  const comes = months.some((month) => days.some((day) => day <= (daysInMonth[month - 1] ?? 0)));
  return comes ? undefined : `${quoted(line)} never comes: the month has no such day`;
}

/** What is wrong with the name of a time zone, if anything. */
export function timeZoneProblem(name: string): string | undefined {
  const unknown = `${quoted(name)} is not an IANA time zone, such as America/Toronto`;
  // Temporal takes no offset, and minds case, where `Intl` does neither.
  if (!/^[a-z]/i.test(name)) return unknown;
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    const miscased = timeZone !== name && timeZone.toLowerCase() === name.toLowerCase();
    return miscased ? `${quoted(name)} must be written ${timeZone}` : undefined;
  } catch {
    return unknown;
  }
}
