// A function that Perdure calls more than once, in different workflows or on replay, must give the same result each time.
// While it runs, the globals `Date` and `Math` are replaced by ones whose time and random numbers are part of the call.
import { digest } from "../contracts/text.js";

export interface FixedClock {
  now: number;
  /** Names the sequence of random numbers. */
  seed: string;
}

/** Returns a stand-in for `Math.random` whose numbers depend only on the seed. */
export function seededRandom(seed: string): () => number {
  let drawn = 0;
  // The count comes first, so that every later character mixes it. Thirteen hex digits fill a number's fraction.
  return () => Number.parseInt(digest(digest(`${drawn++}\n${seed}`)).slice(0, 13), 16) / 16 ** 13;
}

/** Where a function's time and random numbers come from. */
export interface Sources {
  now(): number;
  random(): number;
}

interface Globals {
  Date: DateConstructor;
  Math: Math;
}

let current: Sources | undefined;

function standInsFor({ Date: RealDate, Math: realMath }: Globals): Globals & { real: Sources } {
  const real = { now: () => RealDate.now(), random: () => realMath.random() };
  const now = (): number => (current ?? real).now();
  function FixedDate(...args: unknown[]): unknown {
    if (new.target === undefined) return new RealDate(now()).toString();
    return Reflect.construct(RealDate, args.length === 0 ? [now()] : args, new.target);
  }
  Object.defineProperties(FixedDate, {
    name: { value: RealDate.name },
    prototype: { value: RealDate.prototype },
    now: { value: now },
  });
  return {
    Date: Object.setPrototypeOf(FixedDate, RealDate),
    Math: Object.create(realMath, { random: { value: () => (current ?? real).random() } }),
    real,
  };
}

const standIns = new WeakMap<DateConstructor, ReturnType<typeof standInsFor>>();

/** Makes `call` with the sources that `replace` returns. It is given those that the call would otherwise have had. */
export function withSources<T>(replace: (outer: Sources) => Sources, call: () => T): T {
  const global = globalThis;
  const before = { Date: global.Date, Math: global.Math };
  const outer = current;
  let fixed = standIns.get(before.Date);
  if (fixed === undefined) {
    fixed = standInsFor(before);
    // The stand-in maps to itself, for a call within a call.
    standIns.set(before.Date, fixed).set(fixed.Date, fixed);
  }
  // A call that was stopped for its time has left `current` set, and only the globals have been put back.
  current = replace((before.Date === fixed.Date && outer) || fixed.real);
  global.Date = fixed.Date;
  global.Math = fixed.Math;
  try {
    return call();
  } finally {
    current = outer;
    global.Date = before.Date;
    global.Math = before.Math;
  }
}

/** Makes `call`, and calls `onRead` whenever that asks for the time or a random number. */
export function withFixedClock<T>({ now, seed }: FixedClock, call: () => T, onRead?: () => void): T {
  const random = seededRandom(seed);
  const read = (value: number): number => {
    onRead?.();
    return value;
  };
  return withSources(() => ({ now: () => read(now), random: () => read(random()) }), call);
}
