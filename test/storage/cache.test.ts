import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { cacheHandlers } from "../../dist/activities/cache.js";
import { decodeValue, encodeValue } from "../../dist/contracts/values.js";
import { createFileStepCache } from "../../dist/storage/file-step-cache.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { putValue, putValueIfLarge, resolveValue } from "../../dist/storage/values.js";
import { keysIn, newKey, scratch } from "./scratch.js";

const rich = { at: new Date(0), prices: new Map([["a", 10n ** 30n]]), nothing: undefined };
const large = { text: "x".repeat(100_000), ...rich };
const MISS = Symbol("miss");

function cacheOver(cache?, storage = memoryStorage()) {
  const [recall, remember] = cacheHandlers(cache);
  const context = { storage, signal: new AbortController().signal };
  return {
    storage,
    async write(cacheKey, identity, value) {
      const { hash } = await recall.run({ cacheKey, identity }, context);
      await remember.run({ cacheKey, hash, output: await putValueIfLarge(storage, encodeValue(value)) }, context);
    },
    async read(cacheKey, identity) {
      const { output } = await recall.run({ cacheKey, identity }, context);
      return output === undefined ? MISS : decodeValue(await resolveValue(storage, output.wire));
    },
  };
}

function mapCache(entries = new Map()) {
  return { entries, get: async (key) => entries.get(key), set: async (key, entry) => entries.set(key, entry) };
}

const filesIn = (dir) =>
  readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath ?? entry.path, entry.name));

describe.each([
  ["the storage", () => undefined],
  ["a user's cache", () => mapCache()],
  ["a file cache", () => createFileStepCache("test", { dir: scratch() })],
])("the resume cache in %s", (_, open) => {
  test("replays every kind of output, falsy and large ones too", async () => {
    const cache = cacheOver(open());
    for (const [index, value] of [undefined, null, 0, "", rich, large].entries()) {
      await cache.write("k", index, value);
      expect(await cache.read("k", index)).toStrictEqual(value);
    }
  });

  test("misses for another cacheKey or another identity", async () => {
    const cache = cacheOver(open());
    await cache.write("k", { input: 1 }, "one");
    expect(await cache.read("other", { input: 1 })).toBe(MISS);
    expect(await cache.read("k", { input: "1" })).toBe(MISS);
  });

  test("hits whatever the order of keys, and whichever parts are stored", async () => {
    const cache = cacheOver(open());
    await cache.write("k", { step: "s", input: { a: 1, b: 2 } }, "hit");
    const { wire } = await putValue(cache.storage, encodeValue({ b: 2, a: 1 }));
    expect(await cache.read("k", { input: wire, step: "s" })).toBe("hit");
  });
});

test("an entry with any one byte changed, or cut short, is a miss", async () => {
  const cache = cacheOver();
  await cache.write("k", 1, { price: 100 });
  const [key] = await keysIn(cache.storage, "cache/");
  const whole = await cache.storage.get(key);
  for (let at = 0; at < whole.length; at++) {
    for (const damaged of [whole.map((byte, index) => (index === at ? byte ^ 1 : byte)), whole.subarray(0, at)]) {
      await cache.storage.put(key, damaged);
      expect(await cache.read("k", 1)).toBe(MISS);
    }
  }
});

test("an entry whose stored value is gone is a miss", async () => {
  const cache = cacheOver();
  await cache.write("k", 1, large);
  await cache.storage.delete((await keysIn(cache.storage, "values/"))[0]);
  expect(await cache.read("k", 1)).toBe(MISS);
});

test("a user's cache holds the real value, and its resolvedInputHash is checked", async () => {
  const own = mapCache();
  await cacheOver(own).write("k", 1, large);
  const [entry] = own.entries.values();
  expect(entry.output).toStrictEqual(large);
  expect(await cacheOver(own).read("k", 1)).toStrictEqual(large);
  entry.resolvedInputHash = "stale";
  expect(await cacheOver(own).read("k", 1)).toBe(MISS);
});

test("a user's cache that throws is a miss, and fails nothing", async () => {
  const fail = vi.fn(() => {
    throw new Error("down");
  });
  const cache = cacheOver({ get: fail, set: fail });
  await cache.write("k", 1, "value");
  expect(await cache.read("k", 1)).toBe(MISS);
  expect(fail).toHaveBeenCalledTimes(3);
});

describe("createFileStepCache", () => {
  const entry = { output: rich, resolvedInputHash: "h" };

  test("lives under PERDURE_HOME, and uses neither name nor key as a path", async () => {
    const root = scratch();
    vi.stubEnv("PERDURE_HOME", join(root, "a", "b", "home"));
    await createFileStepCache("../../name").set("../../../key\0", entry);
    expect(filesIn(root)).toEqual([expect.stringMatching(/home\/step-cache\/\w{64}\/cache\/\w{64}$/)]);
    expect(await createFileStepCache("../../name").get("../../../key\0")).toStrictEqual(entry);
    expect(await createFileStepCache("name").get("../../../key\0")).toBeUndefined();
  });

  test("encrypts its entries, and takes a damaged one for a miss", async () => {
    vi.stubEnv("PERDURE_ENCRYPTION_KEYS", newKey("k"));
    const dir = scratch();
    const cache = createFileStepCache("name", { dir });
    await cache.set("key", entry);
    const [file] = filesIn(dir);
    expect(readFileSync(file).includes("prices")).toBe(false);
    writeFileSync(file, readFileSync(file).subarray(0, -1));
    expect(await cache.get("key")).toBeUndefined();
  });
});
