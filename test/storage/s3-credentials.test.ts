// One loopback server stands in for a container's credentials endpoint and for the bucket.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { inspect } from "node:util";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { openStorage, probeStorage } from "../../dist/storage/index.js";
import { scratch } from "./scratch.js";

const HOUR_MS = 3_600_000;

beforeEach(() => {
  // The chain must find nothing of this machine's, and must never ask the real metadata service.
  for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
  vi.stubEnv("AWS_CONFIG_FILE", join(scratch(), "config"));
  vi.stubEnv("AWS_SHARED_CREDENTIALS_FILE", join(scratch(), "credentials"));
});
afterEach(() => void vi.useRealTimers());

async function standIn({ role = true } = {}) {
  const seen = { issued: 0, signer: "" };
  const server = createServer(({ url, headers }, response) => {
    if (url !== "/role") {
      seen.signer = `${/Credential=(\w+)/.exec(headers.authorization!)![1]} ${headers["x-amz-security-token"]}`;
      return response.end();
    }
    const n = ++seen.issued;
    const Expiration = new Date(Date.now() + HOUR_MS);
    response.end(JSON.stringify({ AccessKeyId: `ROLE${n}`, SecretAccessKey: "s", Token: `token${n}`, Expiration }));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  if (role) vi.stubEnv("AWS_CONTAINER_CREDENTIALS_FULL_URI", `${endpoint}/role`);
  const open = (changes = {}) => openStorage({ home: "", storage: { s3: { bucket: "runs", endpoint, ...changes } } });
  const signerOf = (storage) => storage.delete("a/1").then(() => seen.signer);
  return { seen, open, signerOf };
}

function useProfile(settings: string) {
  writeFileSync(process.env.AWS_SHARED_CREDENTIALS_FILE!, `[work]\n${settings}\n`);
  vi.stubEnv("AWS_PROFILE", "work");
}

test("a role signs requests with no setting, and its credentials are fetched once", async () => {
  const { seen, open, signerOf } = await standIn();
  const storage = open();
  expect(await Promise.all([signerOf(storage), signerOf(storage)])).toEqual(["ROLE1 token1", "ROLE1 token1"]);
  expect(await signerOf(storage)).toBe("ROLE1 token1");
  expect(seen.issued).toBe(1);
});

test("a role's credentials are refreshed before they expire", async () => {
  const { open, signerOf } = await standIn();
  const storage = open();
  vi.setSystemTime(Date.now());
  expect(await signerOf(storage)).toBe("ROLE1 token1");
  vi.setSystemTime(Date.now() + HOUR_MS - 120_000);
  await expect.poll(() => signerOf(storage), { timeout: 30_000 }).toBe("ROLE2 token2");
});

test("the config wins over the environment's keys, those over a profile, and a profile over a role", async () => {
  const { seen, open, signerOf } = await standIn();
  useProfile("aws_access_key_id = PROFILE\naws_secret_access_key = s");
  expect(await signerOf(open())).toBe("PROFILE undefined");
  vi.stubEnv("AWS_ACCESS_KEY_ID", "ENV").stubEnv("AWS_SECRET_ACCESS_KEY", "s").stubEnv("AWS_SESSION_TOKEN", "t");
  expect(await signerOf(open())).toBe("ENV t");
  const credentials = { accessKeyId: "CONFIG", secretAccessKey: "s" };
  expect(await signerOf(open({ credentials }))).toBe("CONFIG undefined");
  expect(await signerOf(open({ credentials: async () => credentials }))).toBe("CONFIG undefined");
  expect(seen.issued).toBe(0);
});

test("with no credentials anywhere, a worker's probe fails and lists the remedies", async () => {
  const { open } = await standIn({ role: false });
  await expect(probeStorage(open())).rejects.toMatchObject({
    code: "storage_invalid",
    message: expect.stringMatching(/no credentials.*IAM role.*AWS_PROFILE.*AWS_ACCESS_KEY_ID.*s3\.credentials/),
  });
});

test("a credential process that fails shows no secret", async () => {
  const { open } = await standIn({ role: false });
  useProfile("credential_process = echo test-secret >&2 && exit 1");
  const error = await probeStorage(open()).catch((thrown) => thrown);
  expect(error.code).toBe("storage_invalid");
  expect(inspect(error)).not.toContain("test-secret");
});

test("one key of the two in the environment is refused, and no role takes its place", async () => {
  const { open } = await standIn();
  vi.stubEnv("AWS_ACCESS_KEY_ID", "MINE");
  expect(open).toThrow("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
});

test("a credential process that hangs is an outage, which ends when it answers", { tags: ["slow"] }, async () => {
  const { open, signerOf } = await standIn({ role: false });
  const ready = join(scratch(), "ready.json");
  writeFileSync(`${ready}.sh`, `until test -s ${ready}; do sleep 0.2; done; cat ${ready}`);
  useProfile(`credential_process = sh ${ready}.sh`);
  const storage = open();
  const error = await signerOf(storage).catch((thrown) => thrown);
  writeFileSync(ready, JSON.stringify({ Version: 1, AccessKeyId: "LATE", SecretAccessKey: "s" }));
  expect([error.code, error.message]).toEqual([undefined, expect.stringContaining("gave no answer for 10 s")]);
  expect(await signerOf(storage)).toBe("LATE undefined");
});
