import type { CheckpointHeader } from "../../contracts/checkpoint.js";
import type { Run } from "../children/protocol.js";
import type { RootExecution, SavedRoot } from "../execution/root-execution.js";
import type { Successor } from "./continuation.js";
import type { PackedPosition } from "./position.js";

/** All that a root's next history needs. Histories hold this shape, so keep the names of its fields. */
export interface Checkpoint extends Omit<CheckpointHeader, "from"> {
  run: Run;
  position: PackedPosition;
  state: SavedRoot;
}

/** A host's part in continuing a root as new. */
export interface NextHistory {
  allowed(): boolean;
  /** See {@link Successor.prepare}. */
  prepare?(): Promise<void>;
  /** Whether the host has nothing under way that the history's end would cut off. */
  idle?(): boolean;
  /** Closes this history, and starts the next. */
  start(checkpoint: Checkpoint): void;
}

/** Has a root continue as new whenever its history is full. */
export function continueWhenFull(root: RootExecution, next: NextHistory): void {
  const { router, background, outbox } = root;
  root.continuation.successor = {
    allowed: () => next.allowed(),
    async prepare(ctx) {
      await router.prepareToSave(ctx);
      await next.prepare?.();
    },
    takeOver(position) {
      if (!(router.idle && background.idle && outbox.empty && (next.idle?.() ?? true))) return false;
      const retryable = !position.unfitForRetry && root.totals.progress.budgetStop === undefined;
      next.start({ $perdure: "checkpoint", run: root.run, position, retryable, state: root.save() });
      return true;
    },
  };
}
