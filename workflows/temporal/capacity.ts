import { sleep, workflowInfo } from "@temporalio/workflow";
import { limits } from "../../contracts/limits.js";
import type { CancellationToken } from "../cancellation.js";
import type { Scopes } from "./scopes.js";

/** Temporal refuses a workflow task over 4 MB. Sizes here count characters, each of which may be three bytes. */
const TASK_BYTES = 1_200_000;
/** The allowance for a command without its payloads, or for a local activity's marker with its small result. */
const COMMAND_BYTES = 1_000;

/** Temporal wedges a workflow that has over 2,000 pending activities, or as many pending children. */
const PENDING = { activity: 1_000, child: 1_800 };

/** Holds commands back, in order, until they fit within Temporal's limits. */
export class Capacity {
  private readonly pending = { activity: 0, child: 0 };
  private readonly queues: Record<keyof typeof PENDING, Set<() => void>> = { activity: new Set(), child: new Set() };
  private task = { historyLength: -1, bytes: 0 };
  private nextTask?: Promise<void>;

  constructor(private readonly scopes: Scopes) {}

  /** Runs `command`, whose payloads take about `bytes`, under the cancellation. */
  async run<T>(
    kind: keyof typeof PENDING,
    bytes: number,
    cancellation: CancellationToken,
    command: () => Promise<T>,
  ): Promise<T> {
    const queue = this.queues[kind];
    if (this.pending[kind] < PENDING[kind]) this.pending[kind]++;
    else {
      await cancellation.wait<void>((resolve) => {
        queue.add(resolve);
        cancellation.onCancel(() => queue.delete(resolve));
      });
    }
    try {
      while (!this.fits(bytes)) await this.untilNextTask();
      return await this.scopes.under(cancellation, command);
    } finally {
      const [next] = queue;
      if (next === undefined) this.pending[kind]--;
      else queue.delete(next);
      next?.();
    }
  }

  private fits(bytes: number): boolean {
    // The length of the history changes from one workflow task to the next, and not within one.
    const { historyLength } = workflowInfo();
    if (historyLength !== this.task.historyLength) this.task = { historyLength, bytes: 0 };
    // A larger payload goes to storage, and leaves only a reference in the task.
    const cost = COMMAND_BYTES + Math.min(bytes, limits.inlineBytes);
    if (this.task.bytes + cost > TASK_BYTES) return false;
    this.task.bytes += cost;
    return true;
  }

  private untilNextTask(): Promise<void> {
    this.nextTask ??= this.scopes
      .shielded(() => sleep(1, { summary: "yield" }))
      .then(() => {
        this.nextTask = undefined;
      });
    return this.nextTask;
  }
}
