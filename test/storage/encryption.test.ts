import { inspect } from "node:util";
import { defaultPayloadConverter } from "@temporalio/common";
import { expect, test, vi } from "vitest";
import { dataConverterFor, openStorage } from "../../dist/storage/index.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { newKey } from "./scratch.js";

function withKeys(keys: string | undefined, backend = memoryStorage()) {
  vi.stubEnv("PERDURE_ENCRYPTION_KEYS", keys);
  const storage = openStorage({ home: "", storage: backend });
  const [codec] = dataConverterFor(storage).payloadCodecs;
  return {
    storage,
    backend,
    encode: async (value) => (await codec.encode([defaultPayloadConverter.toPayload(value)]))[0],
    decode: async (payload) => defaultPayloadConverter.fromPayload((await codec.decode([payload]))[0]),
  };
}

const [older, newer] = [newKey("older"), newKey("newer")];

test("the first key writes, and data from older keys or from before encryption still reads", async () => {
  const backend = memoryStorage();
  const payloads = [];
  for (const [index, keys] of [undefined, older, `${newer}, ${older}`].entries()) {
    const { storage, encode } = withKeys(keys, backend);
    await storage.put(`a/${index}`, Buffer.from(`object ${index}`));
    payloads.push(await encode(`payload ${index}`));
    expect(Buffer.from(await backend.get(`a/${index}`)).includes("object")).toBe(keys === undefined);
    expect(Buffer.from(payloads[index].data).includes("payload")).toBe(keys === undefined);
  }
  const { storage, decode } = withKeys(`${newer},${older}`, backend);
  for (const index of [0, 1, 2]) {
    expect(String(await storage.get(`a/${index}`))).toBe(`object ${index}`);
    expect(await decode(payloads[index])).toBe(`payload ${index}`);
  }
  expect(await withKeys(newer).decode(payloads[2])).toBe("payload 2");
});

test.each([
  ["no key", undefined, "encryption_key_missing", "is not set"],
  ["another key", newer, "encryption_key_missing", 'has only "newer"'],
  ["other bytes under its name", newKey("older"), "encryption_key_wrong", "has another key under that name"],
])("reading with %s names the key that is needed", async (_, keys, code, advice) => {
  const writer = withKeys(older);
  await writer.storage.put("a/1", Buffer.from("x"));
  const payload = await writer.encode("x");
  const reader = withKeys(keys, writer.backend);
  for (const read of [() => reader.storage.get("a/1"), () => reader.decode(payload)]) {
    const message = expect.stringContaining(`the key "older", and PERDURE_ENCRYPTION_KEYS ${advice}`);
    await expect(read()).rejects.toMatchObject({ code, message });
  }
});

test("when encryption is required, plain objects and payloads are refused, and encrypted ones are read", async () => {
  const plain = withKeys(undefined);
  await plain.storage.put("a/plain", Buffer.from("x"));
  vi.stubEnv("PERDURE_ENCRYPTION", "required");
  const { storage, encode, decode } = withKeys(older, plain.backend);
  await expect(storage.get("a/plain")).rejects.toThrow("encryption_required — a/plain is not encrypted");
  await expect(decode(await plain.encode("x"))).rejects.toMatchObject({ code: "encryption_required" });
  await storage.put("a/sealed", Buffer.from("y"));
  expect([String(await storage.get("a/sealed")), await decode(await encode("z"))]).toEqual(["y", "z"]);
});

test.each([
  ["required", undefined, 'PERDURE_ENCRYPTION_KEYS is not set, and PERDURE_ENCRYPTION is "required"'],
  ["true", older, 'must be "required" or "optional"'],
  ["", older, 'must be "required" or "optional"'],
])("PERDURE_ENCRYPTION=%j is refused where it would protect nothing", (setting, keys, message) => {
  vi.stubEnv("PERDURE_ENCRYPTION", setting);
  expect(() => withKeys(keys)).toThrow(message);
});

const secret = older.slice("older:".length);

test.each([
  ["is empty", "", "is set, but empty"],
  ["lacks a name", `${newer},${secret}`, "has no name for key 2"],
  ["has the name last", `${secret}:older`, "has no name for key 1"],
  ["is too short", older.slice(0, -8), '"older", that is not 32 bytes'],
  ["repeats a name", `${older},${newKey("older")}`, 'two keys named "older"'],
])("a setting that %s is refused without showing a key", (_, keys, message) => {
  const error = (() => {
    try {
      withKeys(keys);
    } catch (thrown) {
      return thrown;
    }
  })();
  expect(error?.message).toContain(message);
  expect(inspect(error)).not.toContain(secret.slice(0, 12));
});

test("a payload with any one byte changed, or cut short, does not decode", async () => {
  const { encode, decode } = withKeys(older);
  const { metadata, data } = await encode({ approved: false });
  for (let at = 0; at < data.length; at++) {
    for (const damaged of [data.map((byte, index) => (index === at ? byte ^ 1 : byte)), data.subarray(0, at)]) {
      await expect(decode({ metadata, data: damaged })).rejects.toThrow(/^(storage_damaged|encryption_key_)/);
    }
  }
});

test("an object that is copied to another key does not decrypt", async () => {
  const { storage, backend } = withKeys(older);
  await storage.put("a/1", Buffer.from("x"));
  await backend.put("a/2", await backend.get("a/1"));
  await expect(storage.get("a/2")).rejects.toMatchObject({ code: "storage_damaged" });
});

test("equal small payloads look unlike, and equal large ones alike, to be stored once", async () => {
  const { encode } = withKeys(older);
  const alike = async (a, b) => (await encode(a)).data.subarray(0, 60).equals((await encode(b)).data.subarray(0, 60));
  const large = "x".repeat(40_000);
  expect([await alike(true, true), await alike(large, large), await alike(large, `${large}y`)]).toEqual([
    false,
    true,
    false,
  ]);
});

test("version 1 of the format stays readable", async () => {
  const { storage, backend } = withKeys(`fixed:${Buffer.alloc(32, 7).toString("base64")}`);
  await backend.put(
    "a/1",
    Buffer.from("AFBERQEFZml4ZWRtm61Ii35ZjyUKg8xnuBjdWL6zj51tUgbmR7Hm5ya7FoLWFr36WMA/IoYZLD2espA=", "base64"),
  );
  expect(String(await storage.get("a/1"))).toBe("kept");
});
