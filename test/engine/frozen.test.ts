import fc from "fast-check";
import { expect, test } from "vitest";
import { requireReadable } from "../../dist/contracts/large-values.js";
import { decodeValue, encodeValue } from "../../dist/contracts/values.js";
import { Value } from "../../dist/workflows/value.js";

const anything = fc.anything({
  withDate: true,
  withMap: true,
  withSet: true,
  withBigInt: true,
  key: fc.constantFrom("a", "b", "$perdure", "__proto__", "value"),
});
const withBytes = fc.oneof(anything, fc.record({ rest: anything, bytes: fc.uint8Array() }));
const seeded = { seed: 2026, numRuns: 300 };

test("a value that holds what was read encodes as a fresh copy of it does, however often", () => {
  const check = (given: unknown) => {
    const read = Value.of(given).read();
    for (const passed of [read, [read, { read }], [0, read, read, {}, read], new Map([[1, read]])]) {
      const fresh = encodeValue(passed);
      expect(Value.of(passed).encoded).toEqual(fresh);
      expect(encodeValue(Value.of(passed).read())).toEqual(fresh);
    }
  };
  fc.assert(fc.property(withBytes, check), seeded);
});

test("JSON from a client becomes the same value whether or not it is taken for plain", () => {
  const check = (json: any) => {
    expect(Value.ofInput(json).encoded).toEqual(Value.of(decodeValue(json)).encoded);
  };
  const wires = anything.map((value) => encodeValue(value).wire);
  fc.assert(
    fc.property(fc.oneof(fc.jsonValue(), wires, fc.constant([-0, { $perdure: "stored", sha256: "" }])), check),
    seeded,
  );
});

test.each([
  ["plain rows", (id: number) => ({ id, tags: ["a"] })],
  ["rows with dates", (id: number) => ({ id, at: new Date(id) })],
])("%s that a selector passes on are neither encoded nor decoded again", (_, row) => {
  const first = Value.of({ rows: [row(1), row(2)] });
  const { rows } = first.read() as any;
  const second = Value.of({ rows: [row(0), ...rows.toReversed()] });
  expect((second.encoded.wire as any).rows[1]).toBe((first.encoded.wire as any).rows[1]);
  expect((second.read() as any).rows[2]).toBe(rows[0]);
});

test("what is passed on still counts towards the limits of depth and size", () => {
  let nested = Value.of([]);
  for (let depth = 2; depth <= 200; depth++) nested = Value.of([nested.read()]);
  expect(() => Value.of([nested.read()])).toThrow("nests deeper than the limit of 200");

  const part = Value.of(["x".repeat(2 ** 20)]).read();
  expect(() => Value.of(Array(256).fill(part))).toThrow("over the limit of 256 MiB");
});

test("a value with more parts than a workflow can read is refused, and numbers do not count", () => {
  const times = (member: unknown) => Array(4_000).fill(Array(4_000).fill(member));
  expect(() => requireReadable(times(""), "the input")).toThrow(/the input has 16004001 parts.* at most 15000000/);
  const table = Object.fromEntries(Array.from({ length: 2_000 }, (_, n) => [`user-${n}`, n]));
  expect(() => requireReadable(Array(1_250).fill(table), "the input")).toThrow("the input has 15001251 parts");
  expect(() => requireReadable(times(1), "the input")).not.toThrow();
});
