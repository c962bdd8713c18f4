import { expect, test } from "vitest";
import { applyReport, isIdle, LEASE_MS, limiterId, newLimiter } from "../../dist/contracts/limiter.js";

/** A time, a holder, what it holds and wants, and the grant that it gets: `undefined` where nothing changes. */
type Turn = [at: number, holder: string, holds: number, wants: number, grant: number[] | undefined];

function play(limits: object, turns: Turn[]) {
  let state = newLimiter();
  const grants = turns.map(([at, holder, holds, wants], serial) => {
    const applied = applyReport(state, { holder, serial, limits, holds, wants }, at);
    state = applied?.state ?? state;
    return applied?.grant;
  });
  return { grants, state };
}

// biome-ignore format: a turn a line
const table: [string, object, Turn[]][] = [
  ["holders share one concurrency", { concurrency: 3 }, [
    [0, "a", 0, 2, [0, 0]],
    [1, "b", 0, 2, [0]],
    [2, "b", 1, 1, undefined],
    [3, "a", 1, 0, []],
    [4, "b", 1, 1, [0]],
  ]],
  ["one that gives a permit back cannot take it again ahead of one that waits", { concurrency: 1 }, [
    [0, "a", 0, 5, [0]],
    [1, "b", 0, 1, []],
    [2, "a", 0, 4, [0]],
    [3, "a", 0, 3, []],
    [4, "b", 0, 1, [0]],
  ]],
  ["a silent holder's permits return when its lease ends", { concurrency: 1 }, [
    [0, "a", 0, 1, [0]],
    [LEASE_MS - 1, "b", 0, 1, []],
    [LEASE_MS, "b", 0, 1, [0]],
  ]],
  ["a silent holder's turn passes sooner", { concurrency: 1 }, [
    [0, "a", 0, 1, [0]],
    [0, "b", 0, 1, []],
    [1, "a", 0, 0, []],
    [4_999, "a", 0, 1, []],
    [5_000, "a", 0, 1, [0]],
  ]],
  ["a holder that renews its lease keeps them", { concurrency: 1 }, [
    [0, "a", 0, 1, [0]],
    [5_000, "a", 1, 0, []],
    [LEASE_MS, "b", 0, 1, []],
  ]],
  ["a grant whose reply was lost is granted again, and not counted twice", { concurrency: 2 }, [
    [0, "a", 0, 2, [0, 0]],
    [1, "a", 0, 2, [0, 0]],
  ]],
  ["a limiter that has forgotten a holder believes what it holds", { concurrency: 2 }, [
    [0, "a", 2, 1, []],
    [1, "b", 0, 1, []],
  ]],
  ["starts are evenly spaced, and a pause saves none up", { ratePerSecond: 10 }, [
    [0, "a", 0, 3, [0, 100, 200]],
    [100, "b", 0, 1, [200]],
    [9_000, "b", 0, 9, [0, 100, 200]],
  ]],
  ["a rate below one a second outlasts its holders", { ratePerSecond: 0.01 }, [
    [0, "a", 0, 1, [0]],
    [1, "a", 0, 0, []],
    [99_000, "b", 0, 1, []],
    [99_900, "b", 0, 1, [100]],
  ]],
  ["both limits hold at once", { concurrency: 2, ratePerSecond: 100 }, [[0, "a", 0, 9, [0, 10]]]],
  ["one that holds and wants nothing changes nothing", { concurrency: 1 }, [[0, "a", 0, 0, undefined]]],
];

test.for(table)("%s", ([, limits, turns]) => {
  expect(play(limits, turns).grants).toEqual(turns.map((turn) => turn[4]));
});

test("a report that arrives late is ignored", () => {
  const limits = { concurrency: 1 };
  const { state } = play(limits, [[0, "a", 0, 1, [0]]]);
  expect(applyReport(state, { holder: "a", serial: -1, limits, holds: 0, wants: 0 }, 1)).toBeUndefined();
});

test("a limiter is idle only once its leases and its rate have run out", () => {
  const held = play({ concurrency: 1 }, [[0, "a", 0, 1, [0]]]).state;
  const paced = play({ ratePerSecond: 0.01 }, [[0, "a", 0, 1, [0]]]).state;
  const times = [LEASE_MS - 1, LEASE_MS, 100_000];
  expect(times.map((now) => isIdle(held, now))).toEqual([false, true, true]);
  expect(times.map((now) => isIdle(paced, now))).toEqual([false, false, true]);
});

test("a limiter's id is short, and differs for each task queue and key", () => {
  const ids = [limiterId("q", "a b"), limiterId("q", "a-b"), limiterId("r", "a b"), limiterId("q", "é".repeat(999))];
  expect(new Set(ids).size).toBe(4);
  expect(Math.max(...ids.map((id) => Buffer.byteLength(id)))).toBeLessThanOrEqual(255);
});
