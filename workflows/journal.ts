import { type Identity, type JournalNote, type Lookup, readJournal, writeJournal } from "../contracts/journal.js";
import type { Json } from "../contracts/json.js";
import { wireBytes } from "../contracts/values.js";
import { perform } from "./calls/retrying.js";
import type { Execution } from "./execution.js";
import type { Place } from "./place.js";
import { Value } from "./value.js";

/** Bound in a fork from its step on. As a binding, it reaches just the steps that could read that step's output. */
export const FORKED = "forked";

/** Runs `send` once for all that is added before the workflow next waits. */
class Gathering<Entry, Result> {
  private open?: { entries: Entry[]; sent: Promise<Result> };

  constructor(
    private readonly execution: Execution,
    private readonly send: (place: Place, entries: Entry[]) => Promise<Result>,
  ) {}

  add(place: Place, entry: Entry): { index: number; sent: Promise<Result> } {
    if (this.open === undefined) {
      const { host, lifetime } = this.execution;
      const entries: Entry[] = [];
      const sent = this.execution.busyWith(host.settled()).then(() => {
        this.open = undefined;
        return this.send({ ...place, cancellation: lifetime }, entries);
      });
      this.open = { entries, sent };
    }
    return { index: this.open.entries.push(entry) - 1, sent: this.open.sent };
  }
}

/** One workflow's side of the journal: it notes what history would not show, and in a retry it looks steps up. */
export class Journal {
  private readonly notes: Gathering<JournalNote, unknown>;
  private readonly lookups: Gathering<Identity, Lookup[]>;

  constructor(private readonly execution: Execution) {
    const bytes = (entries: unknown[]): number => wireBytes(entries as Json);
    this.notes = new Gathering(execution, (place, notes) =>
      perform(place, writeJournal, notes, { dispatch: "local" }).catch((error) =>
        execution.log("warn", `a retry of this run would run the step again: ${error.message}`, place.path),
      ),
    );
    this.lookups = new Gathering(execution, (place, steps) => {
      const journal = execution.run.options.retryOf?.journal as string;
      return perform(place, readJournal, { journal, steps }, { bytes: bytes(steps) });
    });
  }

  note(place: Place, note: JournalNote): void {
    const { index, sent } = this.notes.add(place, note);
    if (index === 0) this.execution.background.add(sent);
  }

  /** Whether a step here may be reused. */
  reaches(place: Place): boolean {
    return this.execution.run.options.retryOf !== undefined && place.scope.get(FORKED) === undefined;
  }

  async lookUp(place: Place, inputs: Json): Promise<Lookup> {
    const { index, sent } = this.lookups.add(place, { step: place.path, inputs });
    const found = (await sent)[index] ?? {};
    place.cancellation.throwIfCancelled();
    return found;
  }

  /** Marks the fork as a step starts, if this is its step, or as one ends, if that lies inside it. */
  pass({ path, scope }: Place, moment: "start" | "end"): void {
    const from = this.execution.run.options.retryOf?.from;
    if (from === undefined || !from.startsWith(path)) return;
    if (moment === "start" ? from === path : /^[/[]/.test(from.slice(path.length))) scope.set(FORKED, Value.of(true));
  }
}
