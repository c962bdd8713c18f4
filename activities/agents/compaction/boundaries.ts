import type { Entry } from "../../../storage/transcripts.js";
import { total } from "./size.js";

/**
 * Returns the indexes of the entries before which a summary may end: a prompt, or a reply to a round of results. So a
 * call is never parted from its result, and a prompt is not summarised until its turn has got somewhere.
 */
export function boundariesIn(entries: Entry[]): number[] {
  return entries.flatMap(({ message }, index) => {
    const before = entries[index - 1]?.message.role;
    if (before === undefined || before === "system" || before === "summary") return [];
    return message.role === "user" || (message.role === "assistant" && before === "tool") ? [index] : [];
  });
}

/**
 * Chooses the boundary that keeps the most within `keep` tokens, and the start of a turn if there is one. If not even
 * what follows the last boundary is within that, it is kept all the same.
 */
export function chooseBoundary(
  boundaries: number[],
  entries: Entry[],
  sizes: number[],
  keep: number,
): number | undefined {
  const fitting = boundaries.filter((index) => total(sizes.slice(index)) <= keep);
  return fitting.find((index) => entries[index]?.message.role === "user") ?? fitting[0] ?? boundaries.at(-1);
}
