import { messageOf } from "../../contracts/errors.js";
import { nonCancellable, type RunContext } from "../context.js";
import type { Execution } from "../execution/execution.js";
import { Frame, type SavedFrame } from "./frame.js";
import { type PackedPosition, packPosition } from "./position.js";

/** What goes on with a workflow's work once its history is full. */
export interface Successor {
  /** Whether the workflow may hand over at all. */
  allowed(): boolean;
  /** Does what must be done first. It may be called again, and the workflow may yet go on by itself. */
  prepare(ctx: RunContext): Promise<void>;
  /** Takes the rest of the workflow's state, and returns true; or returns false if something is still under way. */
  takeOver(position: PackedPosition): boolean;
}

/** How long a branch of a `parallel` waits between two steps for the other branches to come to rest. */
const BRANCH_WAIT_MS = 2_000;

/** In units of `fullness`. Making way costs history, and is in vain while another branch cannot rest. */
const ASK_AGAIN_AFTER = 0.5;

/**
 * Lets a run live for ever, although a history cannot. Once a workflow's history is full and all its steps are at rest
 * (see {@link Frame}), its state becomes a checkpoint, from which a successor with an empty history goes on.
 *
 * Nothing is unwound or stopped for that. The steps simply stay where they are while the checkpoint is prepared, and
 * answers still arrive. If one of those, a timer or a cancellation moves a step, what was prepared is thrown away. The
 * last check, and the taking of all that signals can change, happen with no wait between them, so nothing is lost.
 *
 * An open child would end with the root's history. So a root that is due asks its subworkflows to make way: each hands
 * over to its parent, by the same means, and the parent later starts another child from where that one stopped.
 */
export class Continuation {
  /** Without one, the workflow never hands over. */
  successor?: Successor;
  /** The ids of the open children that can make way. */
  readonly subworkflows = new Set<string>();
  /** A child hands over only when its parent asks. */
  private requested = false;
  /** How full the history must be before the subworkflows are asked to make way again. */
  private askAt = 0;
  /** After an attempt has failed, how full the history must be for the next. */
  private dueAt?: number;
  private top?: RunContext & { frame: Frame };
  private attempt?: Promise<void>;
  private moves = 0;

  constructor(private readonly execution: Execution) {}

  /** The root's history is full, and this workflow may hand over. */
  get due(): boolean {
    const { cancellation, lifecycle, pacer, isRoot } = this.execution;
    if (this.top === undefined || cancellation.cancelled || lifecycle.ending !== undefined) return false;
    return (
      (isRoot || this.requested) &&
      pacer.fullness() >= (this.dueAt ?? (isRoot ? 1 : 0)) &&
      this.successor?.allowed() === true
    );
  }

  /** It is {@link due}, and its steps are at rest. */
  get possible(): boolean {
    return this.due && this.top?.frame.atRest === true;
  }

  /** The attempt to hand over that is under way. It never resolves if it succeeds. */
  get underWay(): Promise<void> | undefined {
    return this.attempt;
  }

  /** Returns the context in which the workflow's steps keep frames. */
  track(ctx: RunContext, saved?: SavedFrame): RunContext {
    const frame = new Frame((rests) => {
      this.moves++;
      if (rests) this.consider();
    }, saved);
    this.top = { ...ctx, frame };
    return this.top;
  }

  /** Hands over if that is due and the steps are at rest. Call it when either may have come true. */
  consider(): void {
    if (this.attempt !== undefined || !this.due || this.execution.pause.held) return;
    this.askToMakeWay();
    this.attempt = this.handOver(this.top as RunContext & { frame: Frame });
  }

  request(): void {
    this.requested = true;
    this.askAt = 0;
    this.consider();
  }

  private askToMakeWay(): void {
    const { children, outbox, pacer } = this.execution;
    const { subworkflows } = this;
    if (subworkflows.size === 0 || subworkflows.size < children.size || pacer.fullness() < this.askAt) return;
    this.askAt = pacer.fullness() + ASK_AGAIN_AFTER;
    for (const id of subworkflows) outbox.post(id, { type: "make_way" });
  }

  /** Rests between two steps of the list or loop at `ctx`. It returns only if the workflow could not hand over. */
  tryAt({ frame, cancellation }: RunContext): Promise<void> {
    return cancellation.within((resting) => {
      frame?.rest(resting);
      return resting.wait((resolve) => void Promise.resolve(this.attempt).then(resolve));
    });
  }

  /** Like {@link tryAt}, but it gives other branches time to end their calls. A shard or a segment seldom ends so soon. */
  async waitAt(ctx: RunContext): Promise<void> {
    const { host, children } = this.execution;
    await this.tryAt(ctx);
    if (!this.due || children.size > this.subworkflows.size || !this.execution.isRoot) return;
    await ctx.cancellation.within((resting) => {
      ctx.frame?.rest(resting);
      return host.sleep(BRANCH_WAIT_MS, "wait for the other branches", resting);
    });
    await this.tryAt(ctx);
  }

  /** Waits for the work in the background, and then for a workflow task that has nothing else to do. */
  async endTask({ cancellation }: RunContext): Promise<void> {
    const { host, background, outbox } = this.execution;
    await background.drained();
    await outbox.flushed();
    // Temporal discards a closing task if a signal arrives meanwhile, and would run its local activities again. This
    // timer ends the task that has any.
    await host.sleep(0, "checkpoint", cancellation);
    await host.settled();
  }

  private async handOver(top: RunContext & { frame: Frame }): Promise<void> {
    const { execution } = this;
    const { host, pause } = execution;
    const successor = this.successor as Successor;
    const ctx = nonCancellable(top);
    try {
      for (await host.settled(); this.possible && !pause.held; ) {
        const { moves } = this;
        const position = await packPosition(ctx, top.frame.save());
        await successor.prepare(ctx);
        await this.endTask(ctx);
        if (moves === this.moves && this.possible && !pause.held && successor.takeOver(position))
          await new Promise(() => {});
      }
    } catch (error) {
      this.dueAt = execution.pacer.fullness() + ASK_AGAIN_AFTER;
      execution.log("warn", `a checkpoint could not be made, and will be tried again later: ${messageOf(error)}`);
    }
    this.attempt = undefined;
  }
}
