import { RunError } from "../../contracts/errors.js";
import type { CancellationToken } from "../cancellation.js";
import type { UndoEntry } from "../compensation.js";
import type { Scope } from "../scope.js";
import type { Value } from "../value.js";

/** What a step or a list must know in order to go on. Every other field is JSON. */
export interface FrameState {
  /** The layers of bindings that it has opened. */
  scopes?: Scope[];
  values?: (Value | undefined)[];
  /** The lists of compensations that it keeps apart from the workflow's. */
  undos?: UndoEntry[][];
  /** A retry must not start from here, as when the step is bound to fail for a reason that it should decide anew. */
  unfitForRetry?: boolean;
}

/** What a checkpoint holds of a frame, and of those inside it. */
export interface SavedFrame {
  state?: FrameState;
  inner: Map<string, SavedFrame>;
}

/**
 * A step or a list of steps that is under way. Frames mirror the interpreter's own stack, which cannot be saved, as data
 * that can: a list keeps the step that it has reached, a `branch` the side that it took, and so on. They form a tree,
 * which divides only at a `parallel` or a `race`.
 *
 * To resume, the interpreter runs the workflow from its top. Each step and list on the way finds what it kept in
 * `recall`, and goes straight on from there, so it decides nothing twice. Frames are named by steps' ids and not by
 * indexes, since a retry resumes on code that may have changed.
 *
 * A frame rests while it waits for something that a checkpoint can carry: a gate, a sleep, or its own next step. A
 * checkpoint may be taken when every innermost frame rests.
 */
export class Frame {
  private state?: FrameState;
  private readonly inner = new Map<string, Frame>();
  private resting?: CancellationToken;

  /** `onMove` is called whenever a frame starts or ceases to rest. */
  constructor(
    private readonly onMove: (rests: boolean) => void,
    private readonly saved?: SavedFrame,
  ) {
    this.state = saved?.state;
  }

  /** This frame was under way when the checkpoint was taken. */
  get resumed(): boolean {
    return this.saved !== undefined;
  }

  get atRest(): boolean {
    if (this.resting?.cancelled === false) return true;
    return this.inner.size > 0 && [...this.inner.values()].every((frame) => frame.atRest);
  }

  /** Returns what this frame had kept when the checkpoint was taken. */
  recall<State extends object>(): (State & FrameState) | undefined {
    return this.saved?.state as (State & FrameState) | undefined;
  }

  keep<State extends object>(state: State & FrameState): void {
    this.state = state;
  }

  /** Opens a frame inside this one, in place of the one before it. */
  enter(key: string): Frame {
    const [expected] = this.saved?.inner.keys() ?? [];
    if (expected !== undefined && expected !== key) throw movedOn(expected);
    this.inner.clear();
    return this.fork(key);
  }

  /** Opens a frame inside this one, beside those that are there. It stays until `leave`. */
  fork(key: string): Frame {
    const frame = new Frame(this.onMove, this.saved?.inner.get(key));
    this.saved?.inner.delete(key);
    this.inner.set(key, frame);
    return frame;
  }

  leave(key: string): void {
    this.inner.delete(key);
  }

  /** Rests until `until` is cancelled. A frame that has kept nothing could not go on, and so never rests. */
  rest(until: CancellationToken): void {
    if (this.state === undefined || until.cancelled) return;
    this.inner.clear();
    this.resting = until;
    this.onMove(true);
    until.onCancel(() => this.onMove(false));
  }

  save(): SavedFrame {
    return { state: this.state, inner: new Map([...this.inner].map(([key, frame]) => [key, frame.save()])) };
  }
}

/** The error of a retry whose checkpoint is inside a step that the current code lacks. */
export function movedOn(key: string): RunError {
  return new RunError(
    "invalid_workflow",
    `the checkpoint is at ${JSON.stringify(key)}, which the workflow no longer has there. ` +
      'Restore that step, or retry "from" a step that ran before the checkpoint.',
  );
}
