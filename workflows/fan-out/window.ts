import type { CancellationToken } from "../cancellation.js";

/** A fan-out has a fixed number of slots, and each running item takes one. These are the free ones in this workflow. */
export class Window {
  private wake?: () => void;

  constructor(
    public free: number,
    /** Called when slots become free. */
    private readonly onFree?: () => void,
  ) {}

  take(most: number): number {
    const taken = Math.min(most, this.free);
    this.free -= taken;
    return taken;
  }

  give(slots: number): void {
    this.free += slots;
    this.wake?.();
    this.wake = undefined;
    if (slots > 0) this.onFree?.();
  }

  /** Resolves at the next `give`, even of no slots. Only one caller may wait. */
  next(cancellation: CancellationToken): Promise<void> {
    return cancellation.wait((resolve) => {
      this.wake = resolve;
    });
  }
}
