/** Work that no step waits for, but that a workflow must finish before it closes. It must not throw. */
export class BackgroundWork {
  private readonly running = new Set<Promise<unknown>>();
  /** What has been put off, and is called once the workflow is about to close. */
  readonly deferred = new Set<() => void>();

  get idle(): boolean {
    return this.running.size === 0 && this.deferred.size === 0;
  }

  add(work: Promise<unknown>): void {
    const tracked: Promise<unknown> = work.then(() => this.running.delete(tracked));
    this.running.add(tracked);
  }

  async drained(): Promise<void> {
    for (const start of this.deferred) start();
    while (this.running.size > 0) await Promise.all(this.running);
  }
}
