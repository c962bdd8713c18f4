import type { Conversation, Head, TurnPoint, TurnRecord } from "../../contracts/agents/thread.js";

/** A fork can go back this many of its run's turns on a thread. */
const REMEMBERED_TURNS = 20;

export interface TurnIdentity extends Pick<TurnRecord, "key" | "prompt"> {
  /** The key of the run's last turn on this thread, if the step comes after one. */
  follows?: string;
  /**
   * Absent unless the run that this one retries began the turn. `"again"` asks for a new answer: the step is forked, or
   * something that it did has been undone.
   */
  earlier?: "go on" | "again";
}

export interface Placement {
  /** The turns that come before this one. */
  turns: TurnRecord[];
  before: Conversation;
  /** Where to go on from. Without it, the turn begins with its prompt. */
  point?: TurnPoint;
}

/**
 * Decides where in a thread a turn belongs, so that it is there once however often its step is run. A new turn goes at the
 * end. One that is there already goes on from where it stopped, or replaces itself and the later turns of its run, whose
 * steps will run again too. Returns `undefined` if it has been begun, and other turns have since built on it.
 */
export function placeTurn(
  { conversation, turns }: Head,
  { key, prompt, follows, earlier }: TurnIdentity,
): Placement | undefined {
  const index = turns.findIndex((turn) => turn.key === key);
  const found = turns[index];
  if (found === undefined) {
    const isNext = follows !== undefined && turns.at(-1)?.key === follows;
    if (earlier !== undefined && !isNext) return undefined;
    const kept = isNext ? turns.slice(1 - REMEMBERED_TURNS) : [];
    return { turns: kept.map(({ point: _, ...turn }) => turn), before: conversation };
  }
  const preceding = turns.slice(0, index);
  if (earlier === "go on" && found.point !== undefined) {
    if (found.prompt === prompt) return { turns: preceding, before: found.before, point: found.point };
    // The prompt is another one now, but what the failed turn did has still happened.
    if (!found.done) return { turns: preceding, before: conversation };
  }
  return { turns: preceding, before: found.before };
}
