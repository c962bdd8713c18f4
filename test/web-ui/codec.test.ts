// @module-tag temporal
import { randomBytes } from "node:crypto";
import { createClient } from "perdure/client";
import { createHandler } from "perdure/http";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { temporalServer } from "../support/hosts.js";

const { address, taskQueue, home } = temporalServer();
const WEB_UI = "https://temporal.example";
const KEY = `k1:${randomBytes(32).toString("base64")}`;

const identities: Record<string, any> = {
  admin: { who: "admin", can: ["decode"] },
  reader: { who: "reader", can: ["read", "operate"] },
  tenant: { who: "tenant", can: ["decode"], tags: { tenant: "acme" } },
};

afterEach(() => void vi.unstubAllEnvs());

function codecServer({ keys = KEY, policy = "optional", codecs = undefined as any, webUiUrl = `${WEB_UI}/ui/` } = {}) {
  vi.stubEnv("PERDURE_ENCRYPTION_KEYS", keys || undefined).stubEnv("PERDURE_ENCRYPTION", policy);
  const client = createClient({ address, taskQueue, home, codecs });
  onTestFinished(client.close);
  const handler = createHandler({
    client,
    basePath: "/perdure",
    webUiUrl: webUiUrl || undefined,
    authenticate: (request) => identities[request.headers.get("authorization") ?? ""],
  });
  const send = (path: string, body: unknown, headers: object = {}, method = "POST") =>
    handler(
      new Request(`https://app.example/perdure/codec/${path}`, {
        method,
        headers: { authorization: "admin", "x-namespace": "default", ...headers },
        body: typeof body === "string" ? body : JSON.stringify(body),
      }),
    );
  const ask = async (path: string, payloads: unknown[]): Promise<any[]> => {
    const body: any = await (await send(path, { payloads })).json();
    return body.payloads ?? Promise.reject(new Error(`${body.error.code}: ${body.error.message}`));
  };
  return { send, ask };
}

const base64 = (text: string) => Buffer.from(text).toString("base64");
const text = (encoded: string) => Buffer.from(encoded, "base64").toString();
const json = (value: unknown) => ({
  metadata: { encoding: base64("json/plain") },
  data: base64(JSON.stringify(value)),
});

const small = json({ card: "4242 💳" });
const large = json("é".repeat(700_000));

test("it encrypts and stores as the client does, and gives back what it was given", async () => {
  const { ask } = codecServer();
  const encoded = await ask("encode", [small, large]);
  expect(encoded.map(({ metadata }) => text(metadata.encoding))).toEqual(["binary/perdure-encrypted", "json/protobuf"]);
  expect(JSON.stringify(encoded).length).toBeLessThan(1_000);
  expect(await ask("decode", [...encoded, small])).toEqual([small, large, small]);
  expect(await ask("decode?preserveStorageRefs=true", encoded)).toEqual([small, encoded[1]]);
  expect(await ask("download", [encoded[1]])).toEqual([large]);
  await expect(ask("download", encoded)).rejects.toThrow("body.payloads[0] is not a reference to storage");
  expect(await ask("decode", [])).toEqual([]);
});

test("it runs the user's own codecs", async () => {
  const reverse = async (payloads: any[]) => payloads.map((each) => ({ ...each, data: each.data.toReversed() }));
  const { ask } = codecServer({ keys: "", codecs: [{ encode: reverse, decode: reverse }] });
  const encoded = await ask("encode", [json(123)]);
  expect([encoded, await ask("decode", encoded)]).toEqual([[json(321)], [json(123)]]);
});

test("a payload that a user's codec refuses is noted, but a codec that is down fails the request", async () => {
  let refuses = (data: string) => data === "1";
  const decode = async (payloads: any[]) =>
    refuses(String(Buffer.from(payloads[0].data))) ? Promise.reject(new Error("no such key")) : payloads;
  const { ask } = codecServer({ keys: "", codecs: [{ encode: async (payloads: any[]) => payloads, decode }] });
  const note = json({ unreadable: { code: "input_invalid", message: "no such key" } });
  expect(await ask("decode", [json(1), json(2)])).toEqual([note, json(2)]);
  refuses = () => true;
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  await expect(ask("decode", [json(2)])).rejects.toThrow("internal");
});

test("a payload that cannot be read says why, and does not hide the others", async () => {
  const { ask } = codecServer({ policy: "required" });
  const [sealed, stored] = await ask("encode", [small, large]);
  const damaged = { ...sealed, data: Buffer.from(sealed.data, "base64").subarray(0, -1).toString("base64") };
  const lost = { ...stored, data: base64(text(stored.data).replace(/[0-9a-f]{64}/, "0".repeat(64))) };
  const foreign = { ...stored, data: base64(text(stored.data).replace('"perdure"', '"s3"')) };
  const decoded = await ask("decode", [damaged, lost, foreign, sealed, json("plain")]);
  expect(decoded.map(({ data }) => JSON.parse(text(data)))).toMatchObject([
    { unreadable: { code: "storage_damaged" } },
    { unreadable: { code: "storage_missing" } },
    { unreadable: { code: "input_invalid", message: expect.stringContaining("s3") } },
    { card: "4242 💳" },
    "plain",
  ]);
  await expect(codecServer({ keys: "" }).ask("decode", [sealed])).rejects.toThrow(/encryption_key_missing.*"k1"/);
});

test.each(["encode", "decode", "download"])("/%s is only for who may decode, and has no tags", async (path) => {
  const { send } = codecServer();
  const statusFor = async (headers: object) => (await send(path, { payloads: [] }, headers)).status;
  const statuses = ["", "reader", "tenant", "admin"].map((authorization) => statusFor({ authorization }));
  expect(await Promise.all(statuses)).toEqual([401, 403, 403, 200]);
  expect(await statusFor({ "x-namespace": "billing" })).toBe(404);
});

test("a browser may call it from the Web UI, and from no other origin", async () => {
  const { send } = codecServer();
  const from = (origin: string, more = {}) => ({ origin, "sec-fetch-site": "cross-site", ...more });
  const outcome = ({ status, headers }: Response) => [status, headers.get("access-control-allow-origin")];
  const asking = { authorization: "", "access-control-request-headers": "content-type,x-namespace" };

  const preflight = await send("decode", undefined, from(WEB_UI, asking), "OPTIONS");
  expect(outcome(preflight)).toEqual([204, WEB_UI]);
  expect(preflight.headers.get("access-control-allow-credentials")).toBe("true");
  expect(outcome(await send("decode", {}, from(WEB_UI)))).toEqual([200, WEB_UI]);
  expect(outcome(await send("decode", {}, from(WEB_UI, { authorization: "" })))).toEqual([401, WEB_UI]);
  expect(outcome(await send("decode", {}, from("https://other.example")))).toEqual([403, null]);
  expect(outcome(await send("../api/runs", {}, from(WEB_UI)))).toEqual([403, null]);
  expect(outcome(await codecServer({ webUiUrl: "" }).send("decode", {}, from(WEB_UI)))).toEqual([403, null]);
});

test("a body that is not the protocol's is refused with the place of its fault", async () => {
  const { send, ask } = codecServer();
  expect((await send("decode", "{")).status).toBe(400);
  expect((await send("decode", " ".repeat(9 << 20))).status).toBe(413);
  await expect(ask("decode", [small, { metadata: { encoding: "json/plain; x" } }])).rejects.toThrow(
    "body.payloads[1].metadata.encoding: it must be base64",
  );
});
