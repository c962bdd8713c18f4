import fc from "fast-check";
import { expect, test } from "vitest";
import { Semaphore } from "../../dist/contracts/semaphore.js";

const SLACK = { aheadMs: 1_000, graceMs: 1_000, backlogMs: 30_000 };
const claim = (ticket: string, terms: object) => ({ claim: { ticket, workflow: { workflowId: ticket }, ...terms } });
const verdicts = ({ state }: any) =>
  Object.fromEntries(
    state.claims.map(({ ticket, verdict }: any) => [ticket, verdict?.supersededBy ?? verdict?.grantedAt]),
  );

/** Lets time pass until the semaphore has nothing more to decide. */
function settle(semaphore: Semaphore, now: number) {
  for (let at = semaphore.wakeAt(now); at !== undefined; at = semaphore.wakeAt(at)) semaphore.post([], at);
}

test("a free permit goes to the earliest start that has asked, and asking again changes nothing", () => {
  const moves = fc.array(fc.tuple(fc.boolean(), fc.integer({ min: 1, max: 8 })), { maxLength: 60 });
  const property = fc.property(fc.integer({ min: 1, max: 3 }), moves, (limit, steps) => {
    let semaphore = new Semaphore(SLACK);
    const [waiting, holding] = [new Set<number>(), new Set<number>()];
    for (const [asks, startedAt] of steps) {
      semaphore.post([asks ? claim(`${startedAt}`, { limit, startedAt }) : { release: `${startedAt}` }], 1);
      semaphore = new Semaphore(SLACK, JSON.parse(JSON.stringify(semaphore.state)));
      if (!asks) for (const set of [waiting, holding]) set.delete(startedAt);
      else if (!holding.has(startedAt)) waiting.add(startedAt);
      for (const next of [...waiting].sort().slice(0, limit - holding.size)) holding.add(waiting.delete(next) && next);
      const granted = semaphore.state.claims.filter(({ verdict }) => verdict).map(({ ticket }) => Number(ticket));
      expect(granted).toEqual([...holding].sort());
    }
  });
  fc.assert(property, { seed: 14 });
});

test("grants keep their gap, are booked only a little ahead, and the gap outlasts the last release", () => {
  const semaphore = new Semaphore(SLACK);
  semaphore.post(
    [..."abcd"].map((ticket) => claim(ticket, { gapMs: 600 })),
    0,
  );
  expect(verdicts(semaphore)).toEqual({ a: 0, b: 600, c: undefined, d: undefined });
  settle(semaphore, 0);
  expect(verdicts(semaphore)).toEqual({ a: 0, b: 600, c: 1_200, d: 1_800 });
  semaphore.post(
    [..."abcd"].map((release) => ({ release })),
    2_000,
  );
  expect([semaphore.isIdle(2_000), semaphore.wakeAt(2_000), semaphore.isIdle(2_400)]).toEqual([false, 2_400, true]);
});

test("a claim whose gap passed while no timer was set is due at once, unless it lacks room", () => {
  const dueAt = (terms: object) => {
    const semaphore = new Semaphore(SLACK);
    semaphore.post([claim("a", terms), claim("b", terms)], 0);
    return new Semaphore(SLACK, semaphore.state).wakeAt(90_000);
  };
  expect([dueAt({ gapMs: 60_000 }), dueAt({ gapMs: 60_000, limit: 1 })]).toEqual([90_000, undefined]);
});

test("only a claim that waits for a holder makes it urgent to check on the holders", () => {
  const isFull = (terms: object) => {
    const semaphore = new Semaphore(SLACK);
    semaphore.post([claim("a", terms), claim("b", terms)], 0);
    return semaphore.isFull();
  };
  expect([{ limit: 1 }, { limit: 2 }, { gapMs: 60_000 }].map(isFull)).toEqual([true, false, false]);
});

const debounced = (ticket: string, startedAt: number, maxMs?: number) =>
  claim(ticket, { startedAt, debounce: { ms: 10_000, maxMs } });

test("runs that ask late and in any order are debounced by when they started", () => {
  const starts = Object.entries({ a: 0, b: 9_000, c: 18_000, d: 40_000, e: 41_000, f: 90_000 });
  const property = fc.property(fc.shuffledSubarray(starts, { minLength: starts.length }), (order) => {
    const semaphore = new Semaphore(SLACK);
    for (const [index, [ticket, startedAt]] of order.entries())
      semaphore.post([debounced(ticket, startedAt)], 500_000 + 5_000 * index);
    settle(semaphore, 525_000);
    const goesOn = expect.any(Number);
    expect(verdicts(semaphore)).toEqual({ a: "c", b: "c", c: goesOn, d: "e", e: goesOn, f: goesOn });
  });
  fc.assert(property, { seed: 14 });
});

test("maxMs lets a run go on in a burst that never ends", () => {
  const semaphore = new Semaphore(SLACK);
  for (const [index, ticket] of [..."abcdef"].entries())
    semaphore.post([debounced(ticket, index * 8_000, 20_000)], index * 8_000);
  settle(semaphore, 40_000);
  expect(verdicts(semaphore)).toEqual({ a: "c", b: "c", c: 24_000, d: "f", e: "f", f: 45_000 });
});

test("if the last run is cancelled the one before goes on, and one that asks after the verdict is still skipped", () => {
  const semaphore = new Semaphore(SLACK);
  semaphore.post([debounced("b", 1_000), debounced("c", 2_000)], 2_000);
  semaphore.post([{ release: "c" }], 3_000);
  settle(semaphore, 3_000);
  semaphore.post([debounced("a", 500)], 15_000);
  expect(verdicts(semaphore)).toEqual({ a: "b", b: 12_000 });
});
