// A root whose history is full continues as new. The next history starts with the run's own input and options, and with
// a checkpoint as a third argument. `workflows/checkpoints/` says what a checkpoint holds, and how it is taken.
import { isRecord } from "./json.js";

/** As much of a checkpoint as a client reads. Histories hold this shape, so it may only gain fields. */
export interface CheckpointHeader {
  $perdure: "checkpoint";
  /** Temporal's run id of the history that took it. */
  from: string;
  /**
   * Where the steps had got to. Compensations are in `undo`, or in a race's frame if it has `holdsUndo`. An upgrade's
   * checkpoint has the position of the one before it, or none.
   */
  position?: { undo: unknown[]; holdsUndo?: true };
  /** False if a retry must start before it: at items skipped at the cap, a `catch`, a failing rejection, or a subworkflow. */
  retryable: boolean;
}

/**
 * Returns the checkpoint among a history's arguments. `continuedFrom` is the run id of the history before it, as the
 * server states that. Nobody who starts a run can know one in advance, so nobody can forge a checkpoint. A history that
 * Temporal's own retry policy or cron starts has another id before it, and so starts from the top.
 */
export function checkpointIn<Checkpoint extends CheckpointHeader>(
  [, , given]: unknown[],
  continuedFrom: string | null | undefined,
): Checkpoint | undefined {
  const taken = continuedFrom && isRecord(given) && given.$perdure === "checkpoint" && given.from === continuedFrom;
  return taken ? (given as unknown as Checkpoint) : undefined;
}
