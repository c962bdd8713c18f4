import { setImmediate } from "node:timers/promises";

/** The in-process host's time. A test may give one that jumps ahead. */
export interface Clock {
  now(): number;
  /** Calls `wake` in `ms`, unless the function that it gives is called first. */
  after(ms: number, wake: () => void): () => void;
  /** Resolves on the event loop's next turn, with no time passing before it. */
  nextTurn(): Promise<void>;
}

/** `setTimeout` fires at once when it is given more than this, which is under 25 days. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const realClock: Clock = {
  now: () => Date.now(),
  nextTurn: () => setImmediate(),
  after(ms, wake) {
    let timer: NodeJS.Timeout;
    const wait = (left: number): void => {
      timer =
        left > LONGEST_TIMER_MS ? setTimeout(wait, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS) : setTimeout(wake, left);
    };
    wait(ms);
    return () => clearTimeout(timer);
  },
};
