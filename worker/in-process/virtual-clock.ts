import { setImmediate } from "node:timers/promises";
import type { Clock } from "./clock.js";

interface Timer {
  at: number;
  fire(): void;
}

/** Time that stands still while work is under way, and otherwise jumps to the next timer. */
export class VirtualClock implements Clock {
  /** In the order in which they fire. */
  private readonly timers: Timer[] = [];
  private held = 0;
  private ticking = false;

  constructor(private time: number) {}

  now(): number {
    return this.time;
  }

  /** After `Infinity` means once nothing else can happen, and takes no time. */
  after(ms: number, fire: () => void): () => void {
    const timer = { at: this.time + Math.max(0, ms), fire };
    this.timers.splice(this.timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    void this.tick();
    return () => {
      const index = this.timers.indexOf(timer);
      if (index >= 0) this.timers.splice(index, 1);
    };
  }

  nextTurn(): Promise<void> {
    return this.hold(() => setImmediate());
  }

  /** Keeps time still until `work` settles. */
  async hold<T>(work: () => T | Promise<T>): Promise<T> {
    this.held++;
    try {
      return await work();
    } finally {
      this.held--;
      void this.tick();
    }
  }

  private async tick(): Promise<void> {
    if (this.ticking) return;
    this.ticking = true;
    while (this.held === 0 && this.timers.length > 0) {
      // Workflow code runs on promises alone, so after one turn of the event loop it has done all that it can.
      await setImmediate();
      const timer = this.held === 0 ? this.timers.shift() : undefined;
      if (timer === undefined) break;
      if (Number.isFinite(timer.at)) this.time = timer.at;
      timer.fire();
    }
    this.ticking = false;
  }
}
