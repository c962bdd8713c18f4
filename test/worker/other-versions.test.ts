import { EventEmitter, once } from "node:events";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { LEASE_MS } from "../../dist/contracts/limiter.js";
import { OtherVersions } from "../../dist/worker/deploys/other-versions.js";

// Draining takes many seconds of real time, so its rules are tested on a virtual clock.
vi.mock("node:timers/promises", () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));
beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function fleet(server, records = {}, promote = false) {
  const running = new Set();
  const warnings = [];
  const stopping = new AbortController();
  const others = new OtherVersions({
    deployment: {
      current: async () => server.current,
      describe: async () => ({ current: server.told }),
      terminateLimiters: async (version) => server.freed.add(version),
      versionsInUse: async () => server.inUse(),
    },
    store: { getRecord: async (version) => records[version], getBundle: async (version) => version },
    own: { version: "own", deployedAt: "2", workflows: ["mine"] },
    promote,
    tools: ["kept"],
    current: server.current,
    logger: { info() {}, warn: (message) => warnings.push(message) },
    async createWorker(version) {
      const worker = new EventEmitter();
      return {
        run: () => running.add(version) && once(worker, "end"),
        getState: () => (running.has(version) ? "RUNNING" : "STOPPED"),
        shutdown: () => running.delete(version) && worker.emit("end"),
      };
    },
  });
  const served = others.serve(stopping.signal);
  const after = async (ms) => (await vi.advanceTimersByTimeAsync(ms)) && [...running];
  return { after, warnings, stop: () => Promise.all([stopping.abort(), served, after(2_000)]) };
}

test("a version is served while a run is open on it, and dropped once it has drained", async () => {
  const server = { current: "own", inUse: () => ["own", "old", "older"] };
  const { after, stop } = fleet(server);
  expect(await after(120_000)).toEqual(["old", "older"]);
  server.inUse = () => ["older"];
  expect(await after(35_000)).toEqual(["older"]);
  await stop();
  expect(await after(0)).toEqual([]);
});

test("a survey that fails drops nothing, and is reported once", async () => {
  const server = { current: "own", inUse: () => ["old"] };
  const { after, warnings } = fleet(server);
  await after(1_000);
  server.inUse = () => Promise.reject(new Error("unavailable"));
  expect(await after(120_000)).toEqual(["old"]);
  expect(warnings).toEqual([expect.stringContaining("unavailable")]);
});

test("newer code is left to workers that have its tools, and older code is served even without them", async () => {
  const records = {
    newer: { version: "newer", deployedAt: "3", tools: ["kept", "added"] },
    old: { deployedAt: "1", tools: ["removed"] },
  };
  const { after, warnings } = fleet({ current: "newer", inUse: () => ["newer", "old"] }, records);
  expect(await after(10_000)).toEqual(["old"]);
  expect(warnings).toEqual([expect.stringMatching(/version newer.*no driver for added/)]);
});

test("a developer's worker leaves alone the runs of another file, whose drivers it lacks", async () => {
  const record = (id) => ({ deployedAt: "1", workflows: [id], tools: ["other"] });
  const records = { edited: record("mine"), unrelated: record("theirs") };
  const { after, warnings } = fleet({ current: "own", inUse: () => ["edited", "unrelated"] }, records, true);
  expect([await after(10_000), warnings]).toEqual([["edited"], []]);
});

test("the limiters that stay behind on another project's version are terminated, once they have had time to move", async () => {
  const server = { current: "theirs", inUse: () => ["theirs", "old"], freed: new Set() };
  const { after } = fleet(server, { theirs: { version: "theirs", project: "theirs", workflows: [], tools: [] } });
  expect(await after(600_000)).toEqual(["old"]);
  server.current = "own";
  await after(LEASE_MS);
  expect([...server.freed]).toEqual([]);
  await after(LEASE_MS + 40_000);
  expect([...server.freed]).toEqual(["theirs"]);
});

test("a version whose worker died between deploying and polling is served", async () => {
  const server = { current: "own", inUse: () => [] };
  const { after } = fleet(server);
  await after(60_000);
  Object.assign(server, { current: undefined, told: "orphan" });
  expect(await after(3_000)).toEqual(["orphan"]);
});
