import fc from "fast-check";
import { expect, test } from "vitest";
import { versionOf } from "../../dist/http/console/gates/gate-card.js";
import { submitDecision } from "../../dist/http/console/gates/submit-decision.js";
import { editedValue } from "../../dist/http/console/gates/value-fields.js";
import { linePatch } from "../../dist/http/console/run/line-patch.js";

const date = (value: string) => ({ $perdure: "Date", value });

test.for([
  ["a number", 5, { value: "7.5" }, 7.5],
  ["a text that looks like a number", "5", { value: "007" }, "007"],
  ["a text that has been emptied", "Dear Ann", { value: "" }, ""],
  ["a flag", { urgent: true }, { "value.0": "false" }, { urgent: false }],
  ["a list", [1], { value: '[1, "two"]' }, [1, "two"]],
  [
    "a date with an offset",
    date("2030-01-01T00:00:00.000Z"),
    { value: "2030-06-01T02:00+02:00" },
    date("2030-06-01T00:00:00.000Z"),
  ],
  [
    "one member, beside one that a form cannot hold",
    { a: "x\r\n\0\ud800", b: 1 },
    { "value.0": "x\n\uFFFD\uFFFD", "value.1": "2" },
    { a: "x\r\n\0\ud800", b: 2 },
  ],
  [
    "a member after an undefined one",
    { a: { $perdure: "undefined" }, b: 1 },
    { "value.0": "2" },
    { a: { $perdure: "undefined" }, b: 2 },
  ],
  ["nothing", { a: 1e21, b: [null] }, { "value.0": "1e+21", "value.1": "[\n  null\n]" }, undefined],
] as const)("a gate's form edits %s", ([, value, form, edited]) => {
  expect(editedValue(value as never, form)).toEqual(edited);
});

test.for([
  [{ dollars: 5 }, "", '"dollars" must be a number'],
  [{ dollars: 5 }, "1,5", '"dollars" must be a number'],
  [{ account: 5 }, "9007199254740993", '"account" has the number 9007199254740993, which would be rounded'],
  [{ accounts: [] }, "[9007199254740993]", '"accounts" has the number 9007199254740993'],
  [{ due: date("2030-01-01T00:00:00.000Z") }, "2030-02-31", '"due" must be a time such as'],
  [{ rows: [] }, "[1,]", '"rows" must be JSON'],
  [{ due: date("2030-01-01T00:00:00.000Z") }, "2030-06-01T09:00", '"due" must be a time such as'],
] as const)("in the form of %j, the text %j is refused by the field's name", ([value, text, message]) => {
  expect(() => editedValue(value as never, { "value.0": text })).toThrow(message);
});

test("a value that is edited to null is refused, since its gate would approve the original", async () => {
  const gate = { step: "review", since: "2030-01-01T00:00:00.000Z", value: [1] } as never;
  const form = { version: versionOf(gate), decision: "approve", value: "null" };
  const refusal = await submitDecision(gate, form, () => expect.fail("it was sent"));
  expect(refusal).toEqual({ reason: "the value may not be null", typed: form });
});

test("a patch leads from any page to any other, and repeats no line that the viewer has", () => {
  const page = fc.array(fc.constantFrom("", "a", "b", "c", "d"));
  const holds = fc.property(page, page, (before, after) => {
    const patch = linePatch(before, after);
    expect(patch.flatMap((part) => (Array.isArray(part) ? before.slice(...part) : part))).toEqual(after);
    expect(before.filter((line) => patch.includes(line))).toEqual([]);
  });
  fc.assert(holds, { seed: 16 });
});
