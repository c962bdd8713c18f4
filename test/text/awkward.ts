import fc from "fast-check";

/** Each kind of text that has broken something, somewhere. */
export const PIECES = [
  "\ud83c",
  "\udf89",
  "\0",
  "\r\n",
  "\t\u001b[31m\u007f\u0085",
  "🎉",
  "👩‍👩‍👧",
  "\u202eשלום",
  "\u2028\ufeff\uffff",
  `"'\\`,
  "`*_[x](y)<b>#",
  "/../",
  "[0]~+",
  "%zz",
  " ",
  "$steps.a",
  "__proto__",
];

const piece = fc.constantFrom(...PIECES);

/** Strings under 40 characters matter most, since protobufjs writes those by other code. */
const short = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(""));

/** Repeats put a character of each width across every limit. `most` is in UTF-16 units. */
export const awkward = (most: number) =>
  fc.oneof(
    { arbitrary: short, weight: 2 },
    {
      arbitrary: fc
        .tuple(short, piece, fc.constantFrom(most, Math.min(most, 300)))
        .map(([start, rest, length]) => (start + rest.repeat(length)).slice(0, length)),
      weight: 1,
    },
  );

/** Returns each string in a value, keys too, that holds half of a surrogate pair. */
export function illFormedIn(value: unknown): string[] {
  if (typeof value === "string") return value.isWellFormed() ? [] : [value.slice(0, 100)];
  return typeof value === "object" && value !== null ? Object.entries(value).flat().flatMap(illFormedIn) : [];
}
