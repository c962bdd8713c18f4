import type { CheckpointHeader } from "../../contracts/checkpoint.js";
import type { Run } from "../children/protocol.js";
import type { RootExecution, SavedRoot } from "../execution/root-execution.js";
import type { Upgrade } from "../upgrade/arrival.js";
import type { Successor } from "./continuation.js";
import type { PackedPosition } from "./position.js";

/** All that a root's next history needs. Histories hold this shape, so keep the names of its fields. */
export interface Checkpoint extends Omit<CheckpointHeader, "from"> {
  run: Run;
  position?: PackedPosition;
  state: SavedRoot;
  /** Present if the next history runs on the current version. */
  upgrade?: Upgrade;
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

/** Whether nothing is under way that the end of the root's history would cut off. */
export const isIdle = ({ router, background, outbox }: RootExecution, next: NextHistory): boolean =>
  router.idle && background.idle && outbox.empty && (next.idle?.() ?? true);

/** Has a root continue as new whenever its history is full. */
export function continueWhenFull(root: RootExecution, next: NextHistory): void {
  const { router } = root;
  root.continuation.successor = {
    allowed: () => next.allowed(),
    async prepare(ctx) {
      await router.prepareToSave(ctx);
      await next.prepare?.();
    },
    takeOver(position) {
      if (!isIdle(root, next)) return false;
      // What a run had finished before an upgrade may lie beyond this position.
      const retryable = !position.unfitForRetry && root.totals.progress.budgetStop === undefined && !root.follower;
      next.start({ $perdure: "checkpoint", run: root.run, position, retryable, state: root.save() });
      return true;
    },
  };
}
