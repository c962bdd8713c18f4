// Temporal matches a cron line against a zone's clocks. So a time in the hour that daylight saving repeats comes twice,
// and one in the hour that it skips never comes. The server has no setting for that, and an exclusion would remove both
// occurrences, since it too is matched against the clocks. Instead, the line is rewritten as several that leave out
// that hour of those nights, and each time that they leave out is given to the server as an instant.
import { cronValues } from "./cron.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** How many years of a zone's clock changes are looked up. */
const YEARS_AHEAD = 30;

/** The years that Temporal's calendars can name. */
const YEARS = { least: 2000, most: 2100 };

/** Offsets from UTC are in milliseconds. */
interface ClockChange {
  at: number;
  offsetBefore: number;
  offsetAfter: number;
}

/** What the clocks show, as a date in UTC, and the one instant at which that time is due. */
interface ChangedTime {
  clock: Date;
  instant: number;
}

const range = (least: number, most: number): number[] => Array.from({ length: most - least + 1 }, (_, n) => least + n);

function* clockChanges(timeZone: string, firstYear: number): Generator<ClockChange> {
  const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const offsetAt = (time: number): number => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(time)) ?? [];
    return (sign === "-" ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
  };
  // No zone changes its clocks twice in a week.
  for (let week = Date.UTC(firstYear, 0); week < Date.UTC(firstYear + YEARS_AHEAD + 1, 0); week += 7 * DAY) {
    let [before, at] = [week, week + 7 * DAY];
    const [offsetBefore, offsetAfter] = [offsetAt(before), offsetAt(at)];
    if (offsetBefore === offsetAfter) continue;
    while (at - before > MINUTE) {
      const middle = before + Math.floor((at - before) / MINUTE / 2) * MINUTE;
      if (offsetAt(middle) === offsetBefore) before = middle;
      else at = middle;
    }
    yield { at, offsetBefore, offsetAfter };
  }
}

/**
 * Yields each minute of the hours in which a change repeats or skips a time. Read by the old offset, a repeated time is
 * its first occurrence, and a skipped time is as long after the change as it would have been.
 */
function* changedTimes({ at, offsetBefore, offsetAfter }: ClockChange): Generator<ChangedTime> {
  const [from, to] = [at + Math.min(offsetBefore, offsetAfter), at + Math.max(offsetBefore, offsetAfter)];
  for (let clock = Math.floor(from / HOUR) * HOUR; clock < Math.ceil(to / HOUR) * HOUR; clock += MINUTE)
    yield { clock: new Date(clock), instant: clock - (clock < to ? offsetBefore : offsetAfter) };
}

/** Writes ascending values as a cron field, such as `1-3,7`. */
function fieldOf(values: number[]): string {
  const firsts = values.filter((value) => !values.includes(value - 1));
  const lasts = values.filter((value) => !values.includes(value + 1));
  return firsts.map((first, index) => (first === lasts[index] ? first : `${first}-${lasts[index]}`)).join();
}

/** Returns lists of values for each field, which between them match all that `fields` does, except for `holes`. */
function without(fields: number[][], holes: number[][]): number[][][] {
  const [values, ...later] = fields;
  if (values === undefined) return [];
  const holesAt = (value: number): number[][] => holes.filter(([first]) => first === value).map(([, ...rest]) => rest);
  const whole = values.filter((value) => holesAt(value).length === 0);
  const split = values
    .filter((value) => !whole.includes(value))
    .flatMap((value) => without(later, holesAt(value)).map((rest) => [[value], ...rest]));
  return whole.length > 0 ? [[whole, ...later], ...split] : split;
}

/**
 * Returns cron lines and instants that, between them, come once for each time that a valid line names. A line for every
 * hour of the day stays as it is: it asks for a pace, which Temporal keeps through a change of the clocks.
 */
export function onceEach(line: string, timeZone: string, firstYear: number): { lines: string[]; instants: number[] } {
  const unchanged = { lines: [line], instants: [] };
  const values = cronValues(line);
  if (values === undefined || values.hours.length === 24 || timeZone === "UTC") return unchanged;
  const { minutes, hours, days, months, weekdays } = values;
  const due = [...clockChanges(timeZone, firstYear)]
    .flatMap((change) => [...changedTimes(change)])
    .filter(
      ({ clock }) =>
        minutes.includes(clock.getUTCMinutes()) &&
        hours.includes(clock.getUTCHours()) &&
        days.includes(clock.getUTCDate()) &&
        months.includes(clock.getUTCMonth() + 1) &&
        weekdays.includes(clock.getUTCDay()),
    );
  if (due.length === 0) return unchanged;

  const holes = due.map(({ clock }) => [
    clock.getUTCHours(),
    clock.getUTCMonth() + 1,
    clock.getUTCDate(),
    clock.getUTCFullYear(),
  ]);
  const lines = without([hours, months, days, range(YEARS.least, YEARS.most)], holes).map((fields) => {
    const [hour, month, day, year] = fields.map(fieldOf);
    // Temporal reads a sixth field as the year.
    return [fieldOf(minutes), hour, day, month, fieldOf(weekdays), year].join(" ");
  });
  return { lines, instants: due.map(({ instant }) => instant) };
}
