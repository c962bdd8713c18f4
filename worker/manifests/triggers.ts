import { quoted } from "./problems.js";
import { anything, byKind, fields, mapping, name, type Rule, refused, string } from "./rules.js";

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

function fits(text: string, { least, most, names = [] }: CronField): boolean {
  const numberOf = (word: string): number => {
    const named = word.length < 3 ? -1 : names.findIndex((name) => name.startsWith(word.toLowerCase()));
    return named === -1 ? Number(word) : named + least;
  };
  return text.split(",").every((part) => {
    const match = /^(?:\*|([a-z]+|\d+)(?:-([a-z]+|\d+))?)(?:\/0*[1-9]\d*)?$/i.exec(part);
    if (match === null) return false;
    const [, from = String(least), to = from] = match;
    return least <= numberOf(from) && numberOf(from) <= numberOf(to) && numberOf(to) <= most;
  });
}

const cron: Rule = (value, at, report) => {
  if (name(value, at, report) === undefined) return undefined;
  const line = (value as string).trim();
  if (/^@(yearly|annually|monthly|weekly|daily|midnight|hourly|every (\d+[dhms])+)$/.test(line)) return line;
  const parts = line.split(/\s+/);
  if (parts.length !== cronFields.length) {
    return report.error(at, `needs five fields, as in "30 6 * * FRI", or a name such as @daily, not ${quoted(line)}`);
  }
  const wrong = cronFields.findIndex((field, index) => !fits(parts[index] ?? "", field));
  const field = cronFields[wrong];
  if (field === undefined) return line;
  return report.error(
    at,
    `${quoted(parts[wrong] ?? "")} is no ${field.label}: those run from ${field.least} to ${field.most}`,
  );
};

const timezone: Rule = (value, at, report) => {
  if (name(value, at, report) === undefined) return undefined;
  try {
    new Intl.DateTimeFormat("en", { timeZone: value as string });
    return value;
  } catch {
    return report.error(at, `${quoted(value as string)} is not an IANA time zone, such as America/Toronto`);
  }
};

const unserved = (kind: string): Rule =>
  refused(`Perdure has no ${kind} trigger. Start the run from your own handler, with start() of perdure/client`);

export const trigger = byKind({
  manual: fields({ kind: anything }, { label: string }),
  schedule: fields({ kind: anything, cron }, { timezone, input: mapping }),
  webhook: unserved("webhook"),
  event: unserved("event"),
});

export const routines = refused(
  'Perdure does not read AIP-41 routines. Write triggers: [{ kind: schedule, cron: "…" }]',
);
