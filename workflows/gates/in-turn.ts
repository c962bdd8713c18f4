import type { RunContext } from "../context.js";

export type TakeTurn = NonNullable<RunContext["takeTurn"]>;

/** A wait that ends by its timer comes after every answer, and an event for a child after all that can be decided here. */
export const RANKS = { direct: -1, timer: Number.MAX_SAFE_INTEGER, child: Number.POSITIVE_INFINITY };

const waiting = new WeakMap<TakeTurn, { rank: number }[]>();

/**
 * Lets the waits of a race that are ready at once end one at a time, the lowest `rank` first. Each then finds out whether
 * the one before it has won, before it takes anything. An answer's rank is its ticket, so the first to have come wins.
 */
export async function inTurn(takeTurn: TakeTurn, rank: number): Promise<void> {
  const rivals = waiting.get(takeTurn) ?? [];
  waiting.set(takeTurn, rivals);
  const own = { rank };
  rivals.push(own);
  do await takeTurn();
  while (rivals.some((rival) => rival.rank < rank));
  rivals.splice(rivals.indexOf(own), 1);
}
