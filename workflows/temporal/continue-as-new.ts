import {
  allHandlersFinished,
  defineUpdate,
  makeContinueAsNewFunc,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import type { CheckpointHeader } from "../../contracts/checkpoint.js";
import { taskTimeoutFor } from "../../contracts/large-values.js";
import { type UpgradeReply, type UpgradeRequest, upgradeWire } from "../../contracts/upgrade.js";
import { internalWire } from "../../contracts/wire.js";
import { type Checkpoint, continueWhenFull, type NextHistory } from "../checkpoints/checkpoint.js";
import type { RootExecution } from "../execution/root-execution.js";
import { Departure } from "../upgrade/departure.js";
import { INTERNAL } from "./descriptions.js";
import { CONTINUE_AS_NEW, type TemporalHost } from "./host.js";
import type { LedgerOwner } from "./ledger.js";

export interface TemporalCheckpoint extends Checkpoint, Pick<CheckpointHeader, "from"> {
  /** The run has a ledger, which has outlived the history that started it. */
  ledger: boolean;
}

/**
 * Returns a promise that rejects, as Temporal's `continueAsNew` does, once the root has taken a checkpoint: because its
 * history is full, or to be upgraded. The server passes on the search attributes and the priority by itself, and the
 * pinned version unless it is told otherwise. `origin` is the checkpoint that this history began with.
 */
export function continueAsNewWhenDue(
  host: TemporalHost,
  root: RootExecution,
  ledger: LedgerOwner,
  [input, options]: unknown[],
  origin?: Checkpoint,
): Promise<never> {
  return new Promise((_, reject) => {
    const next: NextHistory = {
      allowed: () => host.patched(CONTINUE_AS_NEW),
      prepare: () => host.scopes.shielded(() => ledger.outliveHistory()),
      idle: () => allHandlersFinished() && ledger.outlivesHistory,
      start(taken) {
        const { runId, memo } = workflowInfo();
        const checkpoint: TemporalCheckpoint = { ...taken, from: runId, ledger: ledger.abandoned };
        const values = taken.position?.sites.values ?? [];
        const continueAsNew = makeContinueAsNewFunc({
          memo: { ...memo, [internalWire.startedMemo]: root.run.startedAt },
          workflowTaskTimeout: taskTimeoutFor(values.reduce((sum, { bytes }) => sum + bytes, 0)),
          initialVersioningBehavior: taken.upgrade && "AUTO_UPGRADE",
        });
        continueAsNew(input, options, checkpoint).catch(reject);
      },
    };
    continueWhenFull(root, next);
    const departure = new Departure(root, next, origin);
    const update = defineUpdate<UpgradeReply, [UpgradeRequest]>(upgradeWire.request);
    setHandler(update, (request) => departure.request(request), INTERNAL);
  });
}
