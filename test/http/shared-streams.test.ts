import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { eventStream } from "../../dist/http/api/event-stream.js";
import { SharedStreams } from "../../dist/http/shared-streams.js";
import { until } from "../support/until.js";
import { readUntil } from "./harness.js";

/** A run whose events have their numbers as cursors. Those from `happened` on are yet to come. */
const run = vi.hoisted(() => ({
  length: 0,
  happened: 0,
  text: "",
  failsAt: -1,
  opened: 0,
  signals: [] as AbortSignal[],
}));

vi.mock("../../dist/client/stream/stream.js", () => ({
  async *stream(_context: unknown, _runId: string, { cursor, signal }: { cursor?: string; signal: AbortSignal }) {
    run.opened++;
    run.signals.push(signal);
    for (let index = cursor === undefined ? 0 : Number(cursor) + 1; index < run.length; index++) {
      // They come in threes, as the events of one poll do.
      if (index % 3 === 0) await turn(undefined, { signal });
      while (index >= run.happened) await turn(undefined, { signal });
      if (index === run.failsAt)
        throw new (await import("perdure/client")).RunError("server_unreachable", "it is gone");
      yield { type: "text", step: "say", text: run.text, cursor: String(index) };
    }
  },
}));

function begin(fields: Partial<typeof run>) {
  Object.assign(run, { text: "", failsAt: -1, opened: 0, signals: [], happened: fields.length }, fields);
  return new SharedStreams({} as never);
}

const openStreams = () => run.signals.filter(({ aborted }) => !aborted).length;

test("viewers who come, lag and leave at any time each get their events once, in order, and leave no stream open", async () => {
  const viewer = fc.record({
    comes: fc.nat(30),
    skips: fc.nat(11),
    takes: fc.integer({ min: 1, max: 15 }),
    lag: fc.nat(8),
  });
  // Of the longer texts, a feed keeps only three.
  const text = fc.constantFrom("short", "x".repeat(1_100_000));
  const property = fc.asyncProperty(fc.array(viewer, { maxLength: 6 }), text, async (viewers, text) => {
    const streams = begin({ length: 12, text });
    const wait = async (turns: number) => {
      for (let index = 0; index < turns; index++) await turn();
    };
    const watch = async ({ comes, skips, takes, lag }: (typeof viewers)[number]) => {
      await wait(comes);
      const seen = [];
      for await (const { cursor } of streams.subscribe("run", {
        cursor: skips === 0 ? undefined : String(skips - 1),
      })) {
        if (seen.push(Number(cursor)) === takes) break;
        await wait(lag);
      }
      expect(seen).toEqual([...Array(12).keys()].slice(skips, skips + takes));
    };
    await Promise.all(viewers.map(watch));
    expect(openStreams()).toBe(0);
  });
  await fc.assert(property, { seed: 16, numRuns: 20 });
});

test("a viewer who is too late for the kept events catches up alone, and then shares again", async () => {
  const streams = begin({ length: 20, happened: 10, text: "x".repeat(1_100_000) });
  const viewers = [streams.subscribe("run"), streams.subscribe("run")];
  for (const viewer of viewers) for (let index = 0; index < 10; index++) await viewer.next();
  expect([run.opened, openStreams()]).toEqual([2, 1]);
  await Promise.all(viewers.map((viewer) => viewer.return(undefined)));
});

test("events that come together are sent together, and wait for no others", async () => {
  const streams = begin({ length: 9, happened: 5 });
  const batches = streams.batches("run");
  const cursors = async () => (await batches.next()).value.map(({ cursor }: { cursor: string }) => cursor).join();
  expect([await cursors(), await cursors()]).toEqual(["0,1,2", "3,4"]);
  await batches.return(undefined);
});

test("a viewer who disconnects while nothing happens ends the stream", async () => {
  const streams = begin({ length: 2, happened: 0 });
  const reader = eventStream((signal: AbortSignal) => streams.batches("run", { signal })).body!.getReader();
  await reader.read();
  const waiting = reader.read();
  await until(() => openStreams() === 1);
  await Promise.all([reader.cancel(), waiting]);
  expect(openStreams()).toBe(0);
});

test("a stream that fails tells each viewer why, and the next viewer gets a new one", async () => {
  const streams = begin({ length: 2, failsAt: 1 });
  const view = () =>
    readUntil(
      eventStream((signal: AbortSignal) => streams.batches("run", { signal })),
      "none",
    );
  const failed = [{ id: "0" }, { id: undefined, error: { code: "server_unreachable", message: "it is gone" } }];
  expect(await Promise.all([view(), view()])).toMatchObject([failed, failed]);
  run.failsAt = -1;
  expect(await view()).toMatchObject([{ id: "0" }, { id: "1" }]);
});
