import { expect, test } from "vitest";
import { describeDifference, differences } from "../../dist/contracts/differences.js";
import { encodeValue } from "../../dist/contracts/values.js";

const preamble = "You are a careful accountant. ".repeat(20);

test.for<[string, unknown, unknown, string[]]>([
  ["a field", { amount: 1999, to: "a" }, { to: "a", amount: 19.99 }, ["amount: 1999 → 19.99"]],
  ["whole values", 1, "1", ['1 → "1"']],
  ["an item", { lines: [{ n: 1 }, 2] }, { lines: [{ n: 2 }] }, ["lines[0].n: 1 → 2", "lines[1]: 2 → (absent)"]],
  ["a new field", {}, { "a b": null, constructor: 1 }, ['["a b"]: (absent) → null', "constructor: (absent) → 1"]],
  ["equal values", { at: new Date(0), all: [new Set([1])] }, { all: [new Set([1])], at: new Date(0) }, []],
  ["a date", { at: new Date(0) }, { at: 0 }, ['at: Date("1970-01-01T00:00:00.000Z") → 0']],
  ["line breaks", "a\nb", "a\u001b", ['"a\\nb" → "a\\u001b"']],
  [
    "long texts",
    `${preamble}Be brief.`,
    `${preamble}Be kind.`,
    ['"…eful accountant. Be brief." → "…eful accountant. Be kind."'],
  ],
  ["emoji", `${"🧾".repeat(30)}xa`, `${"🧾".repeat(30)}xb`, [`"…${"🧾".repeat(10)}xa" → "…${"🧾".repeat(10)}xb"`]],
])("the differences of %s are told in a line each", ([, before, after, lines]) => {
  expect(differences(encodeValue(before).wire, encodeValue(after).wire).map(describeDifference)).toEqual(lines);
});

test("only the first differences of two long lists are found", () => {
  expect(differences(Array(100_000).fill(0), Array(100_000).fill(1), 2).map(({ path }) => path)).toEqual([
    "[0]",
    "[1]",
  ]);
});
