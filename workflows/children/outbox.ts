import type { Execution } from "../execution/execution.js";
import type { RunMessage } from "./protocol.js";

/** Sends messages in order and in batches: one signal in flight to each workflow, carrying all that has gathered. */
export class Outbox {
  private readonly queues = new Map<string, { messages: RunMessage[]; sent: Promise<void> }>();

  constructor(private readonly execution: Execution) {}

  post(runId: string, message: RunMessage): void {
    const queue = this.queues.get(runId);
    if (queue !== undefined) {
      queue.messages.push(message);
      return;
    }
    const messages = [message];
    this.queues.set(runId, { messages, sent: this.drain(runId, messages) });
  }

  get empty(): boolean {
    return this.queues.size === 0;
  }

  /** Resolves once all that was posted has been delivered, or has found its workflow closed. */
  async flushed(): Promise<void> {
    while (this.queues.size > 0) await Promise.all([...this.queues.values()].map(({ sent }) => sent));
  }

  private async drain(runId: string, messages: RunMessage[]): Promise<void> {
    const { execution } = this;
    while (messages.length > 0) {
      await execution.host.settled();
      const delivered = await execution.host.send(runId, messages.splice(0));
      // The root forgets the gates of a workflow that it finds closed.
      if (!delivered && execution.isRoot) execution.tellRoot({ type: "lost", runId, alone: true });
    }
    this.queues.delete(runId);
  }
}
