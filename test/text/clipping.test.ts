import fc from "fast-check";
import { expect, test } from "vitest";
import { byteLength, clip, sliceText } from "../../dist/contracts/text.js";
import { probe } from "../engine/fixtures/probe.js";
import { inProcessHost } from "../support/hosts.js";
import { awkward } from "./awkward.js";

const settings = { seed: 11, numRuns: 500 };

test("clipping gives well-formed text within its limit", () => {
  fc.assert(
    fc.property(awkward(80), fc.integer({ min: 3, max: 100 }), (text, bytes) => {
      const clipped = clip(text, bytes);
      expect([clipped.isWellFormed(), byteLength(clipped) <= bytes]).toEqual([true, true]);
    }),
    settings,
  );
});

test("slices cut no character in two, and join to the whole", () => {
  fc.assert(
    fc.property(awkward(80), fc.integer({ min: -30, max: 30 }), (given, at) => {
      const text = given.toWellFormed();
      const slices = [sliceText(text, 0, at), sliceText(text, at)];
      expect([slices.join(""), ...slices.map((slice) => slice.isWellFormed())]).toEqual([text, true, true]);
    }),
    settings,
  );
});

test.each([
  ["two ids that UTF-8 cannot tell apart", [probe("a\ud83c"), probe("a\ud83d")], "duplicate id"],
  ["a task queue that is too long", [probe("a", {}, { taskQueue: "é".repeat(501) })], "at most 1,000 bytes"],
  ["a task queue of Temporal's own", [probe("a", {}, { taskQueue: "/_sys/a" })], "one of its own"],
])("%s make a workflow invalid", async (_, steps, problem) => {
  const failure = await inProcessHost()
    .run({ id: "w", steps })
    .then(
      ({ error }) => error,
      (error) => error,
    );
  expect(failure).toMatchObject({ code: "invalid_workflow", message: expect.stringContaining(problem) });
});
