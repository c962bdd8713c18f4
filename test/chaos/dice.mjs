import { createHash } from "node:crypto";

/** Random choices that depend only on the seed and on what they are for. */
export function dice(seed, purpose) {
  let rolls = 0;
  const fraction = () => createHash("sha256").update(`${seed} ${purpose} ${rolls++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (low, high) => low + Math.floor(fraction() * (high - low + 1));
  return {
    between,
    oneIn: (count) => between(1, count) === 1,
    /** Deals every card once before it deals any again, so that a short run meets them all. */
    deck(cards) {
      let left = [];
      return () => {
        if (left.length === 0) left = [...cards];
        return left.splice(between(0, left.length - 1), 1)[0];
      };
    },
  };
}
