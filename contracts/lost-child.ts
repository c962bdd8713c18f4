// A child that is terminated, or times out, hands back no outcome, so nobody can undo its steps. Its parent must say so,
// but only if it had something to undo, which cannot be told from the definition, since bodies make their steps as they
// run. A closed workflow still answers queries, so the parent has a worker ask it, and an ordinary run pays nothing.
import { operation } from "./operations.js";

/** Query, on a child: an {@link Undoable}. */
export const UNDOABLE_QUERY = "perdure.undoable";

export interface Undoable {
  /** A step that has a compensation has started in this workflow, or in a child of it that has closed. */
  started: boolean;
  /** The ids of its children that have not closed. */
  children: string[];
}

/** Whether the workflow with this id, or one below it, may have left something to undo. */
export const findUndoable = operation<string, boolean>("perdure.undoable");
