import { CancellationScope, condition, isCancellation } from "@temporalio/workflow";
import { Cancelled } from "../../contracts/errors.js";
import type { CancellationToken } from "../cancellation.js";

/**
 * Ties Temporal's cancellation scopes to the interpreter's tokens. Nothing runs in the workflow's root scope, so a
 * request to cancel reaches only what the interpreter passes it on to, and compensations go on.
 */
export class Scopes {
  private readonly shield = new CancellationScope({ cancellable: false });
  private settling?: Promise<void>;

  shielded<T>(work: () => Promise<T>): Promise<T> {
    return this.shield.run(work);
  }

  async under<T>(cancellation: CancellationToken, work: () => Promise<T>): Promise<T> {
    cancellation.throwIfCancelled();
    const scope = new CancellationScope({ cancellable: true, parent: this.shield });
    const unlink = cancellation.onCancel(() => scope.cancel());
    try {
      return await scope.run(work);
    } catch (error) {
      throw cancellation.cancelled && isCancellation(error) ? new Cancelled() : error;
    } finally {
      unlink();
    }
  }

  /** Resolves once all code that can run has run. Temporal tests conditions only then, when no microtask is left. */
  settled(): Promise<void> {
    if (this.settling === undefined) {
      let armed = false;
      this.settling = this.shielded(() => condition(() => armed)).then(() => {
        this.settling = undefined;
      });
      armed = true;
    }
    return this.settling;
  }
}
