/** Work that no step waits for, but that a workflow must finish before it closes. It must not throw. */
export class BackgroundWork {
  private readonly running = new Set<Promise<unknown>>();

  get idle(): boolean {
    return this.running.size === 0;
  }

  add(work: Promise<unknown>): void {
    const tracked: Promise<unknown> = work.then(() => this.running.delete(tracked));
    this.running.add(tracked);
  }

  async drained(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running);
  }
}
