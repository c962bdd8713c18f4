import { EMPTY_HEAD, type Head, readHead, writeHead } from "../../contracts/agents/thread.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { clip } from "../../contracts/text.js";
import { wireBytes } from "../../contracts/values.js";
import { runOperation } from "../calls/retrying.js";
import { nonCancellable, type RunContext } from "../context.js";
import { Deadlock, grantedAt, type Permit } from "../execution/permits.js";
import type { Scope } from "../scope.js";
import { Value } from "../value.js";

/**
 * The key of a binding that lists the threads which the agent steps around a position hold. A subworkflow inherits it, so
 * that a sub-agent does not wait for a thread that its own caller will never give up.
 */
export const HELD = "held";

/** Long enough for the next agent to list its tools, even if a worker is lost meanwhile. */
const HAND_OFF_MS = 30_000;

/** Names a thread in a message. */
export const threadLabel = (name: string): string => `the thread ${JSON.stringify(clip(name, 100))}`;

/** A thread that this workflow has to itself, until it calls `release`. */
export class HeldThread {
  /** The head as it was found. */
  head: Head = EMPTY_HEAD;
  private epoch = 0;
  private serial = 0;

  private constructor(
    private readonly ctx: RunContext,
    readonly name: string,
    private readonly permit: Permit,
    /** The bindings for whatever the holder calls. */
    readonly scope: Scope,
  ) {}

  /** Waits for the thread, behind those who have asked before, and reads its head. */
  static async acquire(ctx: RunContext, name: string): Promise<HeldThread> {
    const { execution, scope, path } = ctx;
    const key = `thread ${JSON.stringify(name)}`;
    const holding = (scope.get(HELD)?.encoded.wire ?? []) as string[];
    const deadlock = (holder: string): RunError =>
      new RunError(
        "thread_deadlock",
        `${threadLabel(name)} is held by ${holder}. Give this step another thread, or none.`,
      );
    if (holding.includes(key)) throw deadlock("an agent that has called this one, and that waits for it");
    const onWait = (): void => execution.log("info", `waiting for ${threadLabel(name)}, which another step has`, path);
    const permit = await execution.permits.acquire(ctx, key, { limit: 1, holding }, onWait).catch((error) => {
      throw error instanceof Deadlock ? deadlock("an agent that waits for the thread of this step's caller") : error;
    });

    const thread = new HeldThread(ctx, name, permit, scope.child([HELD, Value.of([...holding, key])]));
    try {
      const { head, epoch } = await runOperation(ctx, readHead, { name }, { dispatch: "local" });
      thread.head = head;
      // A holder that was terminated may have a write under way, of the epoch after this one. The time comes after that too.
      thread.epoch = Math.max(epoch + 1, grantedAt(permit));
      return thread;
    } catch (error) {
      thread.release();
      throw error;
    }
  }

  /** Replaces the head. What has happened is written even if the step is being cancelled. */
  async write(head: Head): Promise<void> {
    const { ctx, name, epoch } = this;
    const request = { name, version: { epoch, serial: this.serial++ }, head };
    const options = { dispatch: "local", bytes: wireBytes(head as unknown as Json) } as const;
    if (await runOperation(nonCancellable(ctx), writeHead, request, options)) return;
    throw new RunError(
      "thread_moved",
      `another step has taken over ${threadLabel(name)}, and this turn is not kept in it`,
    );
  }

  /** After a turn that hands the conversation on, the thread is kept a while, so that no other run comes in between. */
  release(handsOn = false): void {
    const { permits } = this.ctx.execution;
    if (handsOn) permits.releaseLater(this.permit, HAND_OFF_MS);
    else permits.release(this.permit, this.ctx);
  }
}
