import { expect, test } from "vitest";
import { runInProcess } from "../../dist/worker/in-process/run-workflow.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { labelsOf } from "./fixtures/probe.js";
import * as flows from "./fixtures/selectors.js";

const temporal = temporalHost(`${import.meta.dirname}/fixtures/selectors.ts`);

describeHosts({ hosts: [inProcessHost(), temporal], concurrent: true }, (host) => {
  test("a selector that changes a Date, a Map, a Set or bytes sees its change, and no other step does", async () => {
    expect(outputOf(await host.run(flows.changing))).toEqual({
      date: "1 1 300 new 123",
      map: "15 2 300 new 123",
      entry: "15 1 301 new 123",
      set: "15 1 300 new,old 123",
      bytes: "15 1 300 new 999",
      later: "15 1 300 new 123",
      child: "15 1 300 new 123",
      kinds: [true, true, true, 0],
    });
  });

  test("a compensation undoes the reference that its body built from the time and from random numbers", async () => {
    const startedAt = Date.now();
    const { run_id } = await host.run(flows.booked);
    const refs = (verb: string) =>
      labelsOf(run_id)
        .filter((label) => label.startsWith(verb))
        .map((label) => label.split(" ").slice(1).map(Number))
        .sort(([a], [b]) => a - b);
    expect(refs("book")).toHaveLength(3);
    expect(refs("cancel")).toEqual(refs("book"));

    const randoms = refs("book").flatMap((ref) => ref.slice(3));
    expect(new Set(randoms).size).toBe(6);
    expect(randoms.every((random) => random >= 0 && random < 1)).toBe(true);
    for (const [, now, date] of refs("book")) expect([now >= startedAt, date]).toEqual([true, now]);
  });

  test("a stage builds the same reference in a child workflow, and another in another run", async () => {
    const [first, second] = await Promise.all([host.run(flows.staged), host.run(flows.staged)]);
    for (const [here, there] of outputOf(first)) expect(there).toBe(here);
    expect(outputOf(first)[0][0].split(" ")[3]).not.toBe(outputOf(second)[0][0].split(" ")[3]);
  });

  test("a selector can use the standard globals that are pure", async () => {
    expect(outputOf(await host.run(flows.globals))).toEqual({
      copy: "2 1 301 new 123",
      kinds: [true, true, true],
      heard: ["ping"],
      refusal: "DataCloneError",
      header: "text/csv",
      size: 4,
      text: "tea",
      query: "q=a+b",
    });
  });
});

test("a body leaves the process's own Date and Math as they were", async () => {
  const before = [Date, Math];
  await inProcessHost().run(flows.staged);
  expect([Date === before[0], Math === before[1]]).toEqual([true, true]);
});

test("a loop keeps none of the stored values that its earlier iterations have read", async () => {
  let root: any;
  const { output } = await runInProcess({ workflow: flows.paging }, { onRoot: (execution) => (root = execution) });
  expect([output, root.bindings.missCount, root.bindings.missed.size]).toEqual([40_000, 5, 0]);
});
