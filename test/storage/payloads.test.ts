import { defaultPayloadConverter } from "@temporalio/common";
import { expect, test, vi } from "vitest";
import { encodeValue } from "../../dist/contracts/values.js";
import { dataConverterFor } from "../../dist/storage/index.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { putValue } from "../../dist/storage/values.js";
import { newKey } from "./scratch.js";

const envelope = (bytes: number) => ({
  schema: "agents-api/run-result/v1",
  outputs: { result: { text: "x".repeat(bytes), outcome: "a user's own key" } },
});

test.each([undefined, newKey("k")])(
  "an envelope stays in history, and a child's result does not (%#)",
  async (keys) => {
    vi.stubEnv("PERDURE_ENCRYPTION_KEYS", keys);
    const { payloadCodecs, externalStorage } = dataConverterFor(memoryStorage());
    const isStored = async (value) => {
      const [payload] = await payloadCodecs[0].encode([defaultPayloadConverter.toPayload(value)]);
      return externalStorage.driverSelector({}, payload) !== null;
    };
    expect(await isStored("x".repeat(30_000))).toBe(false);
    expect(await isStored("x".repeat(40_000))).toBe(true);
    expect(await isStored(envelope(1_800_000))).toBe(false);
    expect(await isStored(envelope(2_000_000))).toBe(true);
    expect(await isStored({ ...envelope(40_000), outcome: {} })).toBe(true);
  },
);

test("a user's codecs see plain payloads, in their order and then in reverse", async () => {
  vi.stubEnv("PERDURE_ENCRYPTION_KEYS", newKey("k"));
  const seen = [];
  const noting = (name) => async (payloads) => {
    seen.push(`${name} ${Buffer.from(payloads[0].data)}`);
    return payloads;
  };
  const payloadCodecs = ["a", "b"].map((name) => ({ encode: noting(name), decode: noting(name) }));
  const [codec] = dataConverterFor(memoryStorage(), { payloadCodecs }).payloadCodecs;
  await codec.decode(await codec.encode([defaultPayloadConverter.toPayload(7)]));
  expect(seen).toEqual(["a 7", "b 7", "b 7", "a 7"]);
});

test("a reference previews its value, cut between characters", async () => {
  const { wire } = await putValue(memoryStorage(), encodeValue("😀".repeat(50_000)));
  expect(wire.preview).toBe(`"${"😀".repeat(49)}…`);
});
