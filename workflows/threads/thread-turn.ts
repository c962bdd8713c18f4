import type { Conversation, TurnPoint, TurnRecord } from "../../contracts/agents/thread.js";
import { messageOf, RunError } from "../../contracts/errors.js";
import { digest } from "../../contracts/text.js";
import { isPlaceholder, placeholderFor } from "../agents/failed-turn.js";
import type { Prompt } from "../agents/turn.js";
import type { RunContext } from "../context.js";
import { FORKED } from "../journal.js";
import { Value } from "../value.js";
import { type HeldThread, threadLabel } from "./held.js";
import { type Placement, placeTurn } from "./place-turn.js";

/** A turn that has been taken: its key, and the seed of the run that took it, which differs once it is taken again. */
export type TakenTurn = { key: string; by: string };

/** A run's last turn on a thread is bound under this key, where selectors do not see it. */
const bindingOf = (name: string): string => `thread.${digest(name)}`;

export const lastTurnOn = ({ scope }: RunContext, name: string): TakenTurn | undefined =>
  scope.get(bindingOf(name))?.encoded.wire as TakenTurn | undefined;

export function bindTurn({ scope }: RunContext, name: string, turn: TakenTurn): void {
  scope.set(bindingOf(name), Value.ofWire(turn));
}

/**
 * One step's turn in a thread that it holds. The head is written before each generation and each round of calls, and as the
 * turn ends. So a reader sees the turn as it goes, and even a run that is terminated leaves a valid conversation.
 */
export class ThreadTurn {
  private point?: TurnPoint;

  private constructor(
    private readonly ctx: RunContext,
    private readonly thread: HeldThread,
    private readonly keySeed: string,
    private readonly record: Pick<TurnRecord, "key" | "prompt">,
    readonly placement: Placement,
    /** An earlier run has made some of the turn's calls, which are not to be made again. */
    readonly reusesCalls: boolean,
  ) {}

  static async begin(ctx: RunContext, thread: HeldThread, prompt: Prompt): Promise<ThreadTurn> {
    const { run, journal, follower } = ctx.execution;
    const { turn: begun } = run.options.retryOf === undefined ? {} : await journal.lookUpRetried(ctx, null);
    const followed = follower?.upgrade && (await follower.lookUp(ctx, { step: ctx.path, inputs: null })).turn;
    const isForked = ctx.scope.get(FORKED) !== undefined;
    const keySeed = begun?.keySeed ?? run.keySeed;
    const record = { key: digest(`${keySeed}\n${ctx.path}`), prompt: digest(JSON.stringify(prompt)) };
    const placement = placeTurn(thread.head, {
      ...record,
      follows: lastTurnOn(ctx, thread.name)?.key,
      // After an upgrade the turn is taken again from its recorded replies, and from where it began.
      earlier: followed ? "again" : begun && (isForked || begun.undone ? "again" : "go on"),
    });
    if (placement !== undefined && followed) placement.point = followed.resumes;
    if (placement !== undefined) return new ThreadTurn(ctx, thread, keySeed, record, placement, !!begun && !isForked);
    throw new RunError(
      "thread_moved",
      `${threadLabel(thread.name)} has moved on since this turn was begun, so the turn cannot be taken again. ` +
        "Start a new run.",
    );
  }

  get taken(): TakenTurn {
    return { key: this.record.key, by: this.ctx.execution.run.keySeed };
  }

  /** Writes how far the turn has come. The calls of a round fill in `point.unsent` as they end, for the next write. */
  async reach(point: TurnPoint): Promise<void> {
    const isFirst = this.point === undefined;
    this.point = point;
    const pending = point.calls?.map((call, index) => {
      const known = point.unsent?.[index];
      return known === undefined || isPlaceholder(known) ? placeholderFor(call, "pending") : known;
    });
    await this.write({ state: point.state, unsent: pending ?? point.unsent });
    const { ctx, keySeed, placement } = this;
    if (isFirst) ctx.execution.journal.note(ctx, { turn: ctx.path, keySeed, resumes: placement.point });
  }

  end(conversation: Conversation): Promise<void> {
    return this.write(conversation, true);
  }

  /** It never throws, since that would hide why the turn has failed. */
  async fail(conversation: Conversation): Promise<void> {
    const { execution, path } = this.ctx;
    await this.write(conversation).catch((error) => execution.log("warn", messageOf(error), path));
  }

  private write({ state, unsent }: Conversation, done?: true): Promise<void> {
    const { turns, before } = this.placement;
    const turn: TurnRecord = { ...this.record, before, point: this.point, done };
    return this.thread.write({ conversation: { state, unsent }, turns: [...turns, turn] });
  }
}
