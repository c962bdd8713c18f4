import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { listReferences, resolveReferences } from "../../dist/contracts/references.js";
import { isTrue } from "../../dist/manifests/compile/evaluate-expression.js";
import { parseExpression } from "../../dist/manifests/compile/parse-expression.js";

const sources = {
  input: { n: 7, name: "Zoë", price: "$9", tags: ["a", "b"], none: null, größe: 2, big: 7n, digits: "600" },
  steps: { "look-up": { ok: true, at: new Date("2030-01-02T00:00:00Z"), tags: ["a", "b"] } },
  item: { sku: "x" },
  index: 0,
};

function evaluate(text: string) {
  const parsed = parseExpression(text);
  if (parsed.problem !== undefined) throw new Error(parsed.problem);
  return isTrue(parsed.value, sources);
}

describe("an expression", () => {
  test.each([
    ["$input.n>=7&&$input.n<7.5", true],
    ["$input.n > -1e3", true],
    ["true || false && false", true],
    ["(true || false) && false", false],
    ["!$steps.look-up.ok == false", true],
    ["1 < 2 == true", true],
    [`$input.name == 'Zo\\u00eb' && "a\\"" > "a"`, true],
    ['$input.price == "$$9"', true],
    ['$input.n == "7"', false],
    ["$input.big == $input.n", true],
    ["$input.tags == $steps.look-up.tags", true],
    ['$input.tags.length == 2 && $input.tags.1 == "b"', true],
    ['$steps.look-up.at > "2030-01-01"', true],
    ['$item.sku == "x" && $index == 0 && $input.größe == 2', true],
    ["$steps.later.score == null && $input.none == null", true],
    ["$steps.later.score < 1 || $steps.later.score >= 1", false],
    ["$input.constructor || $input.__proto__ || $input.tags.map || $steps.constructor || $steps.__proto__", false],
  ])("%s is %s", (text, expected) => expect(evaluate(text)).toBe(expected));

  test.each([
    ["$input.n === 7", /character 10.*Write ==/],
    ["true and false", /Write &&/],
    ["$input.name == Zoe", /text in quotes.*"Zoe"/],
    ["1 < $input.n < 9", /do not chain/],
    ["process.exit(1)", /found "process.exit"/],
    ["$input.name.trim()", /found "\("/],
    ["$inputs.n", /not a reference/],
    ['"open', /never closed/],
    ["(true", /ends where "\)"/],
    ["", /ends where/],
    [`${"(".repeat(900)}1${")".repeat(900)}`, /nests more than 50/],
    ["!".repeat(5_000), /longer than 2000/],
    ["$input.digits >= 500", /two numbers or two strings, not the string "600" and the number 500/],
  ])("that is wrong (%#) is refused with its reason", (text, reason) => expect(() => evaluate(text)).toThrow(reason));

  test("of any text is parsed or refused, and never crashes the parser", () => {
    const pieces = [..."()!\"'\\$. -=<>&|e1\n\ud800", "&&", "||", "==", "$input", "$steps.", "true", "null", "\\u12"];
    const soup = fc.array(fc.constantFrom(...pieces), { maxLength: 1_500, size: "max" });
    const texts = fc.oneof(
      fc.string({ unit: "binary" }),
      ...[soup, fc.array(fc.constantFrom(...pieces))].map((s) => s.map((p) => p.join(""))),
    );
    fc.assert(
      fc.property(texts, (text) => {
        const parsed = parseExpression(text);
        expect(parsed.problem === undefined ? typeof parsed.value : typeof parsed.problem).toMatch(/object|string/);
      }),
      { seed: 15, numRuns: 3_000 },
    );
  });

  test("that is printed from a tree, with only the parentheses it needs, has that tree's value", () => {
    type Printed = { text: string; value: boolean; rank: number };
    const wrap = ({ text, rank }: Printed, least: number) => (rank < least ? `(${text})` : text);
    const operators = [
      ["||", 0, (a: boolean, b: boolean) => a || b],
      ["&&", 1, (a: boolean, b: boolean) => a && b],
      ["==", 2, (a: boolean, b: boolean) => a === b],
      ["!=", 2, (a: boolean, b: boolean) => a !== b],
    ] as const;
    const { tree } = fc.letrec<{ tree: Printed }>((tie) => ({
      tree: fc.oneof(
        { maxDepth: 5 },
        fc.boolean().map((value) => ({ text: String(value), value, rank: 4 })),
        fc.integer({ min: -9, max: 20 }).map((n) => ({ text: `$input.n <= ${n}`, value: 7 <= n, rank: 3 })),
        tie("tree").map((inner) => ({ text: `!${wrap(inner, 4)}`, value: !inner.value, rank: 4 })),
        fc.tuple(tie("tree"), fc.constantFrom(...operators), tie("tree")).map(([a, [sign, rank, apply], b]) => ({
          text: `${wrap(a, rank + 1)} ${sign} ${wrap(b, rank + 1)}`,
          value: apply(a.value, b.value),
          rank,
        })),
      ),
    }));
    fc.assert(
      fc.property(tree, ({ text, value }) => evaluate(text) === value),
      { seed: 15, numRuns: 2_000 },
    );
  });
});

describe("references", () => {
  test("resolve at any depth, and escapes and literals stay text", () => {
    const value = {
      deep: [{ sku: "$item.sku" }, "$index", "$input.missing"],
      absent: "$steps.later.x",
      escaped: "$$input.n",
      price: "$5 off",
      literal: { kind: "literal", value: { a: "$input.n" } },
    };
    expect(resolveReferences(value, sources)).toStrictEqual({
      deep: [{ sku: "x" }, 0, null],
      escaped: "$input.n",
      price: "$5 off",
      literal: { a: "$input.n" },
    });
    expect(listReferences(value).map(({ at }) => at.join("."))).toEqual(["deep.0.sku", "deep.1", "deep.2", "absent"]);
  });

  test("do not resolve what a run's own data happens to hold", () => {
    expect(resolveReferences("$input", { input: { a: "$steps.secret" }, steps: { secret: 1 } })).toEqual({
      a: "$steps.secret",
    });
  });

  test("keep a key named __proto__ as data", () => {
    const resolved = resolveReferences(JSON.parse('{ "__proto__": "$item" }'), sources);
    expect(JSON.stringify(resolved)).toBe('{"__proto__":{"sku":"x"}}');
  });
});
