// An agent step's schemas are part of the identity under which the cache and the journal keep its output.
import { defineTool, type StepCacheEntry } from "perdure";
import { expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { encodeValue } from "../../dist/contracts/values.js";
import { openStorage } from "../../dist/storage/index.js";
import { putJournal } from "../../dist/storage/journal.js";
import { ask, runSteps, useEndpoint } from "../agents/endpoint.js";
import { outputOf, temporalHost } from "../support/hosts.js";
import { stored } from "./stored-workflows.mjs";

const model = await useEndpoint();
const host = temporalHost(new URL("./stored-workflows.mjs", import.meta.url).pathname);

/** For each step of `stored`, the hashes that Perdure 0.1.0 gave it in the cache and in the journal. */
const hashes = [
  ["date", "d0e8e8461ea21f6224fe3ea35168e209eabb0f27977246592bb7e8148f1e8701", "550f00a4856ca7fbf59382a881ddc2e2"],
  ["v3", "1722870957581a15823eda6e56c6fdabb8bbcfacca54d696ba7ddeb110db6d1d", "f7d7e255e6720be5e374c99177d6fc8b"],
  ["default", "f94e520a9bf5b334f125cbf9a34daaeaee6bfc504cf52c323dee2b42e2e8ed89", "87575da0f186e08d6de7e1aa7b61cf0e"],
  ["mini", "6ca1d2e2c91a093d52fd8068ec23c82b1c80a711494ea8243305957d006bfc10", "2be47aa0e43b461b74b43780dbd12336"],
  ["wrapped", "aa6ef46b8ebc49ae3bca9e110c9c7cbc07bf9e0cf7918efa3e3de973d2ee5484", "227556280ec306eb8903a7cecfcc1054"],
  [
    "driver-file",
    "f049180e44d6f51b72ed4aa58b2aadb7e0d04e416d9ebb983d104f3b27a4b24a",
    "7ffb138b9c2a30205809e8af41112e18",
  ],
] as const;

const output = { output: { sessionId: "s", text: "Stored." }, session: { id: "s", state: null, kind: "model" } };

function caching(entries = new Map<string, StepCacheEntry>()) {
  const set = async (key: string, entry: StepCacheEntry) => entries.set(key, entry);
  return { cacheKey: "k", cache: { get: async (key: string) => entries.get(key), set } };
}

test("0.1.0's cache entries hit, though their schemas are shown differently now", async () => {
  model.play([]);
  const entries = new Map(hashes.map(([, hash]) => [`k:${hash}`, { output, resolvedInputHash: hash }]));
  const { steps } = await runSteps([], { workflow: stored, ...caching(entries) });
  expect(steps.filter(({ cached }) => cached).map(({ id }) => id)).toEqual(hashes.map(([step]) => step));
});

test("a retry reuses the same steps from 0.1.0's journal", { tags: ["temporal"] }, async () => {
  model.play([]);
  const entries = hashes.map(([step, , hash]) => ({ step, hash, output: encodeValue(output) }));
  const journal = await putJournal(openStorage({ home: host.home }), { v: 1, entries, keySeeds: [] });
  const { steps } = await host.run("stored", null, { retryOf: { runId: "first", journal } });
  expect(steps.filter(({ reused }) => reused).map(({ id }) => id)).toEqual(hashes.map(([step]) => step));
});

test("a change to a zod/v3 schema is a miss", async () => {
  const options = caching();
  model.play(() => '{"city":"Oslo","zip":1}');
  for (const outputSchema of [z3.object({ city: z3.string() }), z3.object({ zip: z3.number() })]) {
    outputOf(await ask({ outputSchema, cacheable: true }, options));
  }
  expect(model.requests).toHaveLength(2);
});

test.each<any>([z, z3])("a default that differs in every run is no change", async (z) => {
  let count = 0;
  const inputSchema = z.object({ id: z.number().default(() => count++) });
  const tools = [defineTool({ id: "note", description: "Notes.", inputSchema, execute: () => "ok" })];
  const options = caching();
  model.play(() => "{}");
  for (const _ of [1, 2]) outputOf(await ask({ tools, outputSchema: inputSchema, cacheable: true }, options));
  expect(model.requests).toHaveLength(1);
});
