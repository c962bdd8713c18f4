import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import proto from "@temporalio/proto";
import { afterAll, describe, expect, test, vi } from "vitest";
import { getContent, putContent } from "../../dist/storage/content.js";
import { folderStorage } from "../../dist/storage/folder-storage.js";
import { openStorage, probeStorage } from "../../dist/storage/index.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { s3Storage } from "../../dist/storage/s3/s3-storage.js";
import { s3Settings } from "../../dist/storage/s3/settings.js";
import { Volume } from "../../dist/storage/volume.js";
import { freePorts } from "../../dist/worker/embedded/ports.js";
import { beforeAllTagged } from "../support/tagged.js";
import { keysIn, newKey, scratch } from "./scratch.js";
import { startSeaweed } from "./seaweed.js";
import { serve } from "./serve.js";
import { sweepRaces } from "./sweep-races.js";

let seaweed: Awaited<ReturnType<typeof startSeaweed>>;
beforeAllTagged("seaweedfs", async () => {
  seaweed = await startSeaweed();
});
afterAll(() => seaweed?.stop());

const onS3 = (changes = {}) =>
  openStorage({ home: scratch(), storage: { s3: { ...seaweed.s3, prefix: `a/${randomUUID()}`, ...changes } } });
const text = async (storage, key) => Buffer.from(await storage.get(key)).toString();

describe.each([
  ["memory", memoryStorage],
  ["a folder", () => openStorage({ home: scratch() })],
  ["an encrypted folder", () => vi.stubEnv("PERDURE_ENCRYPTION_KEYS", newKey("k")) && openStorage({ home: scratch() })],
])("storage in %s", (_, open) => storageContract(open));
describe("storage in S3", { tags: ["seaweedfs"] }, () => storageContract(onS3));

describe("gc in a folder", { tags: ["temporal"] }, () =>
  sweepRaces(() => folderStorage(new Volume(scratch(), scratch()))),
);
describe("gc in S3", { tags: ["temporal", "seaweedfs"] }, () =>
  sweepRaces(() => s3Storage({ ...seaweed.s3, prefix: randomUUID() })),
);

function storageContract(open) {
  test("gives back the bytes that were put, and undefined for a key that was not", async () => {
    const storage = open();
    for (const size of [0, 1, 9_000_000]) {
      const bytes = randomBytes(size);
      await storage.put(`area/${size}`, bytes);
      expect(bytes.equals(await storage.get(`area/${size}`))).toBe(true);
    }
    expect(await storage.get("area/other")).toBeUndefined();
    expect(await storage.get("other/other")).toBeUndefined();
  });

  test("lists by prefix at any depth, and forgets what is deleted", async () => {
    const storage = open();
    expect(await keysIn(storage)).toEqual([]);
    for (const key of ["a/1", "a/b/2", "ab/3", "c"]) await storage.put(key, Buffer.from(key));
    expect(await keysIn(storage, "a/")).toEqual(["a/1", "a/b/2"]);
    expect(await keysIn(storage, "a")).toEqual(["a/1", "a/b/2", "ab/3"]);
    await storage.delete("a/1");
    await storage.delete("a/1");
    expect(await keysIn(storage)).toEqual(["a/b/2", "ab/3", "c"]);
    expect(await storage.get("a/1")).toBeUndefined();
  });

  test("renews an object's age when it is put again", async () => {
    const storage = open();
    const putAndAge = async () => {
      await storage.put("a/1", Buffer.from("same"));
      for await (const { modifiedAt } of storage.list("a/")) return modifiedAt.getTime();
    };
    const first = await putAndAge();
    await expect.poll(putAndAge, { timeout: 20_000, interval: 200 }).toBeGreaterThan(first);
  });

  test("shows a reader one whole write, while several write", async () => {
    const storage = open();
    const versions = ["a", "b", "c", "d"].map((letter) => letter.repeat(300_000));
    await storage.put("a/1", Buffer.from(versions[0]));
    const writes = versions.map((version) => storage.put("a/1", Buffer.from(version)));
    for (let read = 0; read < 8; read++) expect(versions.includes(await text(storage, "a/1"))).toBe(true);
    await Promise.all(writes);
  });

  test("tells missing content from damaged content, and never gives either", async () => {
    const storage = open();
    const hash = await putContent(storage, "values", Buffer.from("right"));
    await storage.put(`values/${hash}`, Buffer.from("wrong"));
    await expect(getContent(storage, "values", hash)).rejects.toMatchObject({ code: "storage_damaged" });
    await storage.delete(`values/${hash}`);
    await expect(getContent(storage, "values", hash)).rejects.toMatchObject({ code: "storage_missing" });
  });

  test("passes a probe, which leaves nothing behind", async () => {
    const storage = open();
    await probeStorage(storage);
    expect(await keysIn(storage)).toEqual([]);
  });
}

describe("a folder", () => {
  test("is not created by reading", async () => {
    const home = join(scratch(), "home");
    await openStorage({ home }).get("a/1");
    await keysIn(openStorage({ home }));
    expect(existsSync(home)).toBe(false);
  });

  test.each(["../up", "a/../../up", "/etc/x", "a//b", "a\\b", "a?b", ""])(
    "refuses the key %j, as S3 does",
    { tags: ["seaweedfs"] },
    async (key) => {
      for (const storage of [openStorage({ home: scratch() }), onS3()]) {
        await expect(storage.put(key, Buffer.of())).rejects.toThrow("is not a storage key");
      }
    },
  );

  test("that cannot be written fails the probe, naming it", async () => {
    const dir = join(scratch(), "file");
    writeFileSync(dir, "");
    await expect(probeStorage(openStorage({ home: "", storage: { dir } }))).rejects.toThrow(dir);
  });
});

describe("S3", { tags: ["seaweedfs"] }, () => {
  test("lists more objects than fit in one page", async () => {
    const storage = onS3();
    const keys = Array.from({ length: 1_008 }, (_, index) => `many/${index}`);
    for (let at = 0; at < keys.length; at += 16) {
      await Promise.all(keys.slice(at, at + 16).map((key) => storage.put(key, Buffer.of())));
    }
    expect(await keysIn(storage)).toEqual(keys.sort());
  });

  test("is set up by the environment alone", async () => {
    await onS3({ prefix: "by/env" }).put("a/1", Buffer.from("found"));
    vi.stubEnv("PERDURE_STORAGE", "s3://perdure/by/env/");
    vi.stubEnv("AWS_ENDPOINT_URL_S3", seaweed.s3.endpoint);
    vi.stubEnv("AWS_ACCESS_KEY_ID", seaweed.s3.credentials.accessKeyId);
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", seaweed.s3.credentials.secretAccessKey);
    vi.stubEnv("AWS_SESSION_TOKEN", undefined);
    expect(await text(openStorage({ home: scratch() }), "a/1")).toBe("found");
  });

  test("tells a wrong secret, key, bucket or endpoint at the probe, and shows no secret", async () => {
    const { credentials } = seaweed.s3;
    const { closed } = await freePorts({ closed: [] });
    const cases = [
      [{ credentials: { ...credentials, secretAccessKey: "test-secret-wrong" } }, "Check the secret access key"],
      [{ credentials: { ...credentials, accessKeyId: "other" } }, "Check the access key's id"],
      [{ credentials: { ...credentials, sessionToken: "test-secret\ntoken" } }, "has a space or a line break"],
      [{ bucket: "absent" }, /s3:\/\/absent .* NoSuchBucket/],
      [{ endpoint: `http://127.0.0.1:${closed}` }, "ECONNREFUSED"],
    ] as const;
    const probes = cases.map(async ([changes, message]) => {
      const error = await probeStorage(onS3(changes)).catch((thrown) => thrown);
      expect(error?.message).toMatch(message);
      expect(inspect(error)).not.toContain("test-secret");
    });
    await Promise.all(probes);
  });

  test("carries an encrypted run, whose input and errors are in neither history nor storage", {
    tags: ["temporal"],
  }, async () => {
    const marker = "MARKER-7c1e-of-a-patient";
    const s3 = { ...seaweed.s3, prefix: "encrypted" };
    const raw = s3Storage(s3);
    vi.stubEnv("PERDURE_ENCRYPTION_KEYS", newKey("k"));
    const served = await serve({ s3 });
    try {
      const input = { text: marker, times: 100_000 };
      const large = await served.run("large", input, { cacheKey: marker });
      expect(large.outputs.result === marker.repeat(100_000)).toBe(true);
      const failed = await served.approve(await served.park("leaky", input));
      expect(failed.error.message).toContain(`cannot take ${marker}`);
      const cancelled = await served.park("leaky", input);
      await served.client.cancel(cancelled, { reason: marker });
      expect((await served.client.result(cancelled)).status).toBe("cancelled");

      // The three runs and the subworkflow, at least.
      const query = `TaskQueue = "${served.options.taskQueue}"`;
      const count = async () => (await served.plain.workflow.count(query)).count;
      await expect.poll(count, { timeout: 60_000 }).toBeGreaterThanOrEqual(4);
      const everything = new Map();
      const [service, namespace] = [served.plain.workflowService, "default"];
      for (const { execution } of (await service.listWorkflowExecutions({ namespace, query })).executions) {
        const { history } = await service.getWorkflowExecutionHistory({ namespace, execution });
        const bytes = proto.temporal.api.history.v1.History.encode(history).finish();
        everything.set(execution.workflowId, Buffer.from(bytes));
      }
      for (const key of await keysIn(raw)) everything.set(key, await raw.get(key));
      for (const area of ["values/", "payloads/", "cache/"]) expect(await keysIn(raw, area)).not.toEqual([]);

      const inBase64 = [0, 1, 2].map((skip) => Buffer.from(marker.slice(skip, skip + 18)).toString("base64"));
      const leaks = [...everything].filter(([name, bytes]) =>
        [marker, ...inBase64].some((form) => name.includes(form) || bytes.includes(form)),
      );
      expect(leaks.map(([name]) => name)).toEqual([]);
    } finally {
      await served.stop();
    }
  });

  test("does not take a missing bucket for a missing key", async () => {
    await expect(onS3({ bucket: "nowhere" }).get("a/1")).rejects.toThrow("NoSuchBucket");
  });

  test("addresses Amazon by the bucket's host, unless its name has a dot", () => {
    for (const name of ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"]) vi.stubEnv(name, undefined);
    const urlOf = (bucket) => s3Settings({ bucket, region: "eu-west-1", credentials: seaweed.s3.credentials }).url;
    expect(urlOf("runs")).toBe("https://runs.s3.eu-west-1.amazonaws.com/");
    expect(urlOf("my.runs")).toBe("https://s3.eu-west-1.amazonaws.com/my.runs/");
  });
});

test.each([
  [{ folder: "x" }, "must be { dir }"],
  [{ dir: "x", s3: { bucket: "runs" } }, "must be { dir }"],
  [{ s3: { bucket: "Not/A/Bucket" } }, "bucket's name"],
  [{ s3: { bucket: "runs", prefix: "../x" } }, "prefix"],
  [{ s3: { bucket: "runs", credentials: {} } }, "no credentials"],
  [{ s3: { bucket: "runs", endpont: "x" } }, 'no setting "endpont"'],
  [{ s3: { bucket: "runs", endpoint: "localhost:1", credentials: () => {} } }, "http:// or https://"],
])("the setting %j is refused when storage is opened", (storage, message) => {
  expect(() => openStorage({ home: "", storage })).toThrow(message);
});
