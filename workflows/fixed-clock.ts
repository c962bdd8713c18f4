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

let current: (FixedClock & { random?: () => number; onRead?: () => void }) | undefined;

function standInsFor(RealDate: DateConstructor, realMath: Math): { Date: DateConstructor; Math: Math } {
  const now = (): number => {
    current?.onRead?.();
    return current?.now ?? RealDate.now();
  };
  const random = (): number => {
    if (current === undefined) return realMath.random();
    current.onRead?.();
    current.random ??= seededRandom(current.seed);
    return current.random();
  };
  function FixedDate(...args: unknown[]): unknown {
    if (new.target === undefined) return new RealDate(now()).toString();
    return Reflect.construct(RealDate, args.length === 0 ? [now()] : args, new.target);
  }
  Object.defineProperties(FixedDate, { prototype: { value: RealDate.prototype }, now: { value: now } });
  return {
    Date: Object.setPrototypeOf(FixedDate, RealDate),
    Math: Object.create(realMath, { random: { value: random } }),
  };
}

const standIns = new WeakMap<DateConstructor, ReturnType<typeof standInsFor>>();

/** Makes `call`, and calls `onRead` whenever that asks for the time or a random number. */
export function withFixedClock<T>({ now, seed }: FixedClock, call: () => T, onRead?: () => void): T {
  const { Date: RealDate, Math: realMath } = globalThis;
  const outer = current;
  const fixed = standIns.get(RealDate) ?? standInsFor(RealDate, realMath);
  // The stand-in maps to itself, for a call within a call.
  standIns.set(RealDate, fixed).set(fixed.Date, fixed);
  current = { now, seed, onRead };
  Object.assign(globalThis, fixed);
  try {
    return call();
  } finally {
    current = outer;
    Object.assign(globalThis, { Date: RealDate, Math: realMath });
  }
}
