import fc from "fast-check";
import { expect, test } from "vitest";
import { Ledger, newLedger, newNamedLedger, withLostSpend } from "../../dist/contracts/agents/ledger.js";
import { periodStart } from "../../dist/contracts/agents/periods.js";
import { budgetFolder, budgetTotals } from "../../dist/storage/budget-totals.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";

const at = Date.parse;
const HOUR = 3_600_000;
const reserve = (id: string, most: number, cap: number, per?: any) =>
  ({ type: "reserve", id, most, least: most, forMs: HOUR, cap, per }) as const;

test.each([
  ["hour", "2028-02-29T23:59:59.999Z", "2028-02-29T23:00Z", "2028-03-01T00:00Z"],
  ["day", "2028-02-29T00:00Z", "2028-02-29T00:00Z", "2028-03-01T00:00Z"],
  ["month", "2027-01-31T12:00Z", "2027-01-01T00:00Z", "2027-02-01T00:00Z"],
  ["month", "2026-12-31T23:59Z", "2026-12-01T00:00Z", "2027-01-01T00:00Z"],
] as const)("the %s of %s lasts from %s to %s", (per, time, start, end) => {
  expect([periodStart(per, at(time)), periodStart(per, at(time), 1)]).toEqual([at(start), at(end)]);
});

test("a call counts in the period of its reservation, and takes no room from the next", () => {
  const ledger = new Ledger(newNamedLedger());
  ledger.post([reserve("late", 100, 100, "hour")], at("2027-01-05T10:59Z"));
  const entries = [reserve("next", 100, 100, "hour"), { type: "settle", id: "late", cost: 70 } as const];
  expect(ledger.post(entries, at("2027-01-05T11:01Z"))[0]).toEqual({ type: "granted", amount: 100 });
  expect([ledger.total("hour").spent, ledger.total("day").spent, ledger.total().spent]).toEqual([0, 70, 70]);
});

test("a call that can never fit is refused at once, while runs with a higher cap go on", () => {
  const entries = [{ type: "settle", id: "a", cost: 50 } as const, reserve("b", 10, 100), reserve("c", 10, 55)];
  expect(new Ledger(newNamedLedger()).post(entries, 0).map(({ type }) => type)).toEqual([
    "settled",
    "granted",
    "exceeded",
  ]);
});

test("spend that is lost refuses calls until their period ends", () => {
  const ledger = new Ledger(withLostSpend(newNamedLedger(), at("2027-01-05T10:30Z")));
  const post = (per: any, time: string) => ledger.post([reserve(`${per}${time}`, 0, 100, per)], at(time))[0];
  expect(post("hour", "2027-01-05T10:59Z")).toMatchObject({ type: "exceeded", unknown: true });
  expect(post("hour", "2027-01-05T11:00Z")?.type).toBe("granted");
  expect(post("day", "2027-01-05T11:00Z")?.type).toBe("exceeded");
  expect(post(undefined, "2037-01-01T00:00Z")?.type).toBe("exceeded");
});

test("a run's ledger keeps a raised cap, for calls that know only the old one", () => {
  const ledger = new Ledger(newLedger(10));
  ledger.post([reserve("a", 15, 30)], 0);
  expect(new Ledger(ledger.state).post([reserve("b", 15, 10)], 0)).toEqual([{ type: "granted", amount: 15 }]);
});

test("whatever runs of any cap and period post, no grant takes its period over its run's cap", () => {
  const move = fc.record({
    id: fc.constantFrom(..."abcdefghijklmnopqrst"),
    most: fc.nat(60),
    cap: fc.constantFrom(50, 100, 200),
    per: fc.constantFrom(undefined, "hour", "day", "month") as fc.Arbitrary<any>,
    kind: fc.constantFrom("reserve", "reserve", "settle", "lose"),
    later: fc.constantFrom(0, 0, 0, HOUR / 3, 9 * HOUR),
  });
  fc.assert(
    fc.property(fc.array(move, { maxLength: 60, size: "max" }), (moves) => {
      let [state, now] = [newNamedLedger(), at("2027-01-30T22:00Z")];
      const calls = new Map<string, { at: number; cost: number }>();
      const since = (start: number) =>
        [...calls.values()].reduce((sum, call) => sum + (call.at < start ? 0 : call.cost), 0);
      for (const { id, most, cap, per, kind, later } of moves) {
        now += later;
        const [ledger, call] = [new Ledger(state), calls.get(id)];
        const cost = kind === "settle" ? (call?.cost ?? 0) >> 1 : undefined;
        const [result] = ledger.post(
          [kind === "reserve" ? reserve(id, most, cap, per) : { type: "settle", id, cost }],
          now,
        );
        state = JSON.parse(JSON.stringify(ledger.state));
        const start = per ? periodStart(per, now) : 0;
        if (result?.type === "settled" && call) call.cost = result.cost;
        if (result?.type === "granted" && !call) {
          calls.set(id, { at: now, cost: result.amount });
          expect(since(start)).toBeLessThanOrEqual(cap);
        }
        if (result?.type === "exceeded") expect(since(start) + most).toBeGreaterThan(cap);
        if (ledger.isSettled) expect(ledger.total(per).spent).toBe(since(start));
      }
    }),
    { seed: 14, numRuns: 200 },
  );
});

test("a former owner's late write does not lower a stored total", async () => {
  const [storage, folder] = [memoryStorage(), budgetFolder("default", "acme")];
  const put = (epoch: number, serial: number, spent: number) =>
    budgetTotals.put(storage, folder, { epoch, serial }, { state: { ...newNamedLedger(), spent } });
  await put(2, 1, 900);
  expect(await put(1, 1, 100)).toBe(false);
  await put(2, 0, 100);
  expect((await budgetTotals.get(storage, folder))?.record.state.spent).toBe(900);
});
