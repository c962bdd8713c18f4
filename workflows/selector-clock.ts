// A run that follows a journal computes its selectors again, and each must see the time and the random numbers that it
// saw the first time, or the inputs of the steps after it would differ.
//
// The time is noted in the journal, by a selector that has read it. Random numbers need no note: they are a function of
// the run's seed and of the selector's place. So a run whose selectors use neither adds nothing to its history.
import { SEEDED_SELECTORS, selectorKey } from "../contracts/journal.js";
import { digest } from "../contracts/text.js";
import { Missing } from "./bindings.js";
import { nonCancellable, type RunContext } from "./context.js";
import { type Sources, withSources } from "./fixed-clock.js";
import { type Computed, isThenable } from "./host.js";
import { Value } from "./value.js";

/** What a selector has asked for: the time that it was first given, and whether it drew numbers that have no seed. */
export interface Reading {
  now?: number;
  unseeded?: true;
}

/** Stands for the outcome of a selector that has a {@link Reading}. */
export class Observed {
  constructor(
    readonly outcome: { result: unknown } | { error: unknown },
    readonly reading: Reading,
  ) {}
}

/** A small fast counting generator, since a selector may draw millions of numbers. */
function generatorFor(seed: string): () => number {
  const hex = digest(seed);
  let [a, b, c, count] = [0x9e3779b9, Number.parseInt(hex.slice(0, 8), 16), Number.parseInt(hex.slice(8), 16), 1];
  const next = (): number => {
    const sum = (a + b + count++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + sum) | 0;
    return sum >>> 0;
  };
  for (let round = 0; round < 12; round++) next();
  return () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
}

/** The time and the random numbers of one evaluation, which may call its selector more than once. */
export class SelectorClock {
  private seeded: boolean;
  /** The time that the journal has for this selector. */
  private recorded?: number;

  constructor(
    private readonly ctx: RunContext,
    private readonly field: string,
    private readonly occasion?: number | string,
  ) {
    this.seeded = ctx.execution.seedsSelectors;
  }

  private get key(): string {
    return selectorKey(this.ctx.path, this.field, this.occasion);
  }

  /** Makes `call`, and returns an {@link Observed} in place of its outcome if it has read the time or a random number. */
  watch<T>(call: () => Computed<T>): Computed<T | Observed> {
    const { host, journal, run } = this.ctx.execution;
    if (!host.keepsHistory && !journal.follows) return call();
    let reading: Reading | undefined;
    let generator: (() => number) | undefined;
    const sources = (outer: Sources): Sources => ({
      now: () => {
        const now = this.recorded ?? outer.now();
        reading = { now, ...reading };
        return now;
      },
      random: () => {
        if (this.seeded) generator ??= generatorFor(`${run.keySeed}\n${this.key}`);
        else if (!reading?.unseeded) reading = { ...reading, unseeded: true };
        return generator === undefined ? outer.random() : generator();
      },
    });

    let given: Computed<T>;
    try {
      given = withSources(sources, call);
    } catch (error) {
      if (reading === undefined) throw error;
      return new Observed({ error }, reading);
    }
    const read = reading;
    if (read === undefined) return given;
    if (!isThenable(given)) return new Observed({ result: given }, read);
    return given.then(
      (result) => new Observed({ result }, read),
      (error) => new Observed({ error }, read),
    );
  }

  /** Returns whether the outcome stands. If it does not, the selector must be called again, and then sees other values. */
  accept({ outcome, reading }: Observed): Computed<boolean> {
    const { execution } = this.ctx;
    const { host, journal } = execution;
    if ("result" in outcome && outcome.result instanceof Missing) return true;
    // A patch cannot be asked for from inside a selector, so a workflow's first draw is made twice.
    if (reading.unseeded && host.patched(SEEDED_SELECTORS)) {
      execution.seedsSelectors = true;
      this.seeded = true;
      return false;
    }
    if (reading.now === undefined || this.recorded !== undefined) return true;
    if (journal.follows) return this.lookUp().then(() => this.recorded === undefined && this.note(reading));
    return this.note(reading);
  }

  private async lookUp(): Promise<void> {
    const { entry } = await this.ctx.execution.journal.lookUp({ ...nonCancellable(this.ctx), path: this.key }, null);
    this.recorded = entry?.output.wire as number | undefined;
  }

  private note({ now }: Reading): true {
    const { host, journal } = this.ctx.execution;
    if (host.patched("perdure-selector-clock"))
      journal.note(this.ctx, { step: this.key, inputs: null, output: Value.of(now).encoded });
    return true;
  }
}
