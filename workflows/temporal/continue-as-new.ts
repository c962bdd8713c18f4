import { allHandlersFinished, makeContinueAsNewFunc, workflowInfo } from "@temporalio/workflow";
import type { CheckpointHeader } from "../../contracts/checkpoint.js";
import { taskTimeoutFor } from "../../contracts/large-values.js";
import { internalWire } from "../../contracts/wire.js";
import { type Checkpoint, continueWhenFull } from "../checkpoints/checkpoint.js";
import type { RootExecution } from "../execution/root-execution.js";
import { CONTINUE_AS_NEW, type TemporalHost } from "./host.js";
import type { LedgerOwner } from "./ledger.js";

export interface TemporalCheckpoint extends Checkpoint, Pick<CheckpointHeader, "from"> {
  /** The run has a ledger, which has outlived the history that started it. */
  ledger: boolean;
}

/**
 * Returns a promise that rejects, as Temporal's `continueAsNew` does, once the root has taken a checkpoint. The server
 * passes on the search attributes, the priority and the pinned version by itself.
 */
export function continueAsNewWhenFull(
  host: TemporalHost,
  root: RootExecution,
  ledger: LedgerOwner,
  [input, options]: unknown[],
): Promise<never> {
  return new Promise((_, reject) => {
    continueWhenFull(root, {
      allowed: () => host.patched(CONTINUE_AS_NEW),
      prepare: () => host.scopes.shielded(() => ledger.outliveHistory()),
      idle: () => allHandlersFinished() && ledger.outlivesHistory,
      start(taken) {
        const { runId, memo } = workflowInfo();
        const checkpoint: TemporalCheckpoint = { ...taken, from: runId, ledger: ledger.abandoned };
        const next = makeContinueAsNewFunc({
          memo: { ...memo, [internalWire.startedMemo]: root.run.startedAt },
          workflowTaskTimeout: taskTimeoutFor(taken.position.sites.values.reduce((sum, { bytes }) => sum + bytes, 0)),
        });
        next(input, options, checkpoint).catch(reject);
      },
    });
  });
}
