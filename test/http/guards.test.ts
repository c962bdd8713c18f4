// Each of these requests is answered before Temporal is asked anything, so the client has no server.
import { createClient } from "perdure/client";
import { approvalLink, createHandler } from "perdure/http";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { tokenHandler } from "../../dist/cli/serve/token-handler.js";
import { checkConfig } from "../../dist/worker/config.js";
import { closedAddress } from "../client/harness.js";
import { admin, authenticate, caller } from "./harness.js";

const client = createClient({ address: await closedAddress() });
const options = { client, authenticate, basePath: "/perdure/", workflows: ["order"], maxBodyBytes: 10_000 };
const handler = createHandler(options);
const root = caller(handler, admin);
afterAll(client.close);
afterEach(() => vi.restoreAllMocks());

describe("options", () => {
  test.each([
    [{ authenticate: undefined }, '"authenticate" is missing'],
    [{ client: {} }, '"client" must be what createClient returns'],
    [{ workflow: ["order"] }, 'unknown field "workflow"'],
    [{ basePath: "perdure" }, 'a path such as "/perdure"'],
    [{ linkSecret: "hunter2" }, /^(?!.*hunter2).*at least 16 characters/],
  ])("a handler is not made with %o", (wrong, message) => {
    expect(() => createHandler({ ...options, ...wrong } as never)).toThrow(message);
  });

  const link = { runId: "r", step: "s", who: "ann", expiresInMs: 1, url: "https://app.test", secret: "s".repeat(16) };
  test.each([
    [{ secret: "" }, "PERDURE_LINK_SECRET"],
    [{ url: "app.test" }, "PERDURE_URL"],
    [{ expiresInMs: undefined }, '"expiresInMs" is missing'],
    [{ who: "role:finance" }, 'does not begin with "role:"'],
  ])("a link is not made with %o", (wrong, message) => {
    expect(() => approvalLink({ ...link, ...wrong } as never)).toThrow(message);
  });
});

describe("the config's tokens", () => {
  const entry = { token: "hunter2hunter2hunter2", who: "ann", can: [] };
  test.each([
    [[{ ...entry, token: "hunter2" }], "has a weak token"],
    [[{ ...entry, can: ["reed"] }], 'one of "read"'],
    [[entry, entry], "has the same token"],
    [{ [entry.token]: entry }, "an array of"],
  ])("are refused as %j, and none is shown", (tokens, message) => {
    const make = () => tokenHandler(client, checkConfig({ serve: { tokens } }, "the config").serve!);
    expect(make).toThrow(new RegExp(`^(?!.*hunter2).*${message}`, "s"));
  });
});

describe("an identity", () => {
  test.each([
    [{ ...admin, tags: { tenant: undefined } }, 'the tag "tenant" must be a string'],
    [{ ...admin, tags: null }, '"tags" must be'],
    [{ ...admin, tag: { tenant: "acme" } }, 'unknown field "tag"'],
    [{ ...admin, who: "" }, '"who" must be'],
    [{ ...admin, who: "role:finance" }, '"who" must be'],
    [{ who: "ann" }, '"can" is missing'],
    [{ who: "ann", can: "read" }, '"can" must be'],
    [true, '"who" is missing'],
  ])("%o lets nobody in", async (identity, message) => {
    const { status, body } = await caller(
      createHandler({ ...options, authenticate: () => identity as never }),
      null,
    ).get("/openapi.json");
    expect([status, body.error.code]).toEqual([500, "invalid_identity"]);
    expect(body.error.message).toContain(message);
  });

  test("an error from authenticate is logged without the request's credentials, and the caller is told nothing of it", async () => {
    const log = vi.spyOn(console, "error").mockImplementation(() => {});
    const failing = createHandler({
      ...options,
      authenticate({ headers }) {
        throw new Error(
          `the database has no session ${headers.get("authorization")?.slice(7)} or ${headers.get("cookie")}`,
        );
      },
    });
    const headers = { authorization: "Bearer first-secret-token", cookie: "theme=a; sid=second-secret-token" };
    const { status, body } = await caller(failing, null).get("/runs", { headers });
    expect([status, body.error.code]).toEqual([500, "internal"]);
    expect(body.error.message).not.toContain("database");
    expect(String(log.mock.calls)).toContain("the database has no session");
    expect(String(log.mock.calls)).not.toContain("secret-token");
  });
});

describe("a request", () => {
  const deep = `{"workflow":"order","input":${"[".repeat(4000)}${"]".repeat(4000)}}`;
  test.each<[string, string | Uint8Array, number, string]>([
    ["cut-off JSON", '{"workflow":', 400, "the body is not JSON"],
    ["a form", "workflow=order", 400, "the body is not JSON"],
    ["Latin-1", Buffer.from('{"workflow":"é"}', "latin1"), 400, "the body is not JSON"],
    ["an array", "[]", 400, "expected object"],
    ["nothing", "", 400, "body.workflow: it is missing"],
    ["a misspelt field", '{"workflow":"order","inputs":1}', 400, 'may not have "inputs". Fields: workflow, input, id'],
    ["an id of Perdure's own", '{"workflow":"order","id":"perdure.ledger"}', 400, "body.id"],
    ["too long an id", `{"workflow":"order","id":"${"🧾".repeat(51)}"}`, 400, "body.id: it may have at most 200 bytes"],
    ["an id that no URL can name", '{"workflow":"order","id":".."}', 400, "body.id"],
    ["an integer that would be rounded", '{"workflow":"order","input":[-9007199254740993]}', 400, "-9007199254740993"],
    ["arrays within arrays", deep, 422, "nests deeper"],
  ])("with %s as its body is told what is wrong", async (_, body, status, message) => {
    const error = { message: expect.stringContaining(message) };
    expect(await root.get("/runs", { method: "POST", body })).toMatchObject({ status, body: { error } });
  });

  test.each([
    ["a byte order mark", '\uFEFF{"workflow":"other"}'],
    ["null for what it leaves out", '{"workflow":"other","id":null}'],
    ["a long integer that is exact", '{"workflow":"other","input":9007199254740991}'],
    [
      "many digits in a text or a fraction",
      '{"workflow":"other","input":["\\" 9007199254740993",0.90071992547409931]}',
    ],
  ])("whose body has %s is read, and gets as far as the handler's workflows", async (_, body) => {
    expect((await root.get("/runs", { method: "POST", body })).body.error.message).toContain("Workflows: order");
  });

  test.each([
    ["/runs?limit=0", 400, "query.limit"],
    ["/runs?limit=1&limit=2", 400, "query.limit"],
    ["/runs?tag=tenant", 400, "name=value"],
    ["/runs?tag=plan=free&tag=plan=pro", 400, "only one value"],
    ["/runs?since=2030-01-01T00:00:00+02:00", 400, "%2B"],
    ["/pending?approvers=ann", 400, 'may not have "approvers"'],
    ["/run", 404, "/perdure/api/openapi.json lists the routes"],
    ["/runs/any/approve", 405, "takes POST"],
  ])("for %s is told what is wrong", async (path, status, message) => {
    expect(await root.get(path)).toMatchObject({
      status,
      body: { error: { message: expect.stringContaining(message) } },
    });
  });

  test("is answered in JSON that no browser takes for a page, and no cache keeps", async () => {
    const { headers } = await root.send("/runs?<script>=1");
    expect(Object.fromEntries(headers)).toMatchObject({
      "content-type": "application/json",
      "x-content-type-options": "nosniff",
      "cache-control": "no-store",
    });
  });

  test.each([
    ["states its size is refused unread", { "content-length": "10001" }, 0],
    ["never ends is read only to the limit", {}, 11],
  ])("whose body is too large and %s", async (_, headers, expected) => {
    let reads = 0;
    const body = new ReadableStream(
      { pull: (to) => to.enqueue(new Uint8Array(1000).fill(++reads)) },
      { highWaterMark: 0 },
    );
    const answer = await root.get("/runs", { method: "POST", headers, body, duplex: "half" } as RequestInit);
    expect(answer).toMatchObject({ status: 413, body: { error: { code: "body_too_large" } } });
    expect(reads).toBe(expected);
  });

  test.each([
    [{ origin: "http://other.test" }, 403],
    [{ origin: "http://app.test:3000" }, 403],
    [{ origin: "null" }, 403],
    [{ "sec-fetch-site": "cross-site", "sec-fetch-dest": "script" }, 403],
    [{ "sec-fetch-site": "same-site", origin: "http://other.app.test" }, 403],
    [{ origin: "http://app.test" }, 200],
    [{ "sec-fetch-site": "same-origin", origin: "https://behind-a-proxy.test" }, 200],
    [{}, 200],
  ])("with %o gets %i, whether it reads or writes", async (headers, status) => {
    const read = await root.send("/openapi.json", { headers });
    expect([read.status, read.headers.get("access-control-allow-origin")]).toEqual([status, null]);
    const { error } = (await root.get("/runs", { method: "POST", headers })).body;
    expect(error.code).toBe(status === 403 ? "cross_origin" : "input_invalid");
  });

  test("that follows a link from another site may open a page, but a form there may not post", async () => {
    const headers = { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" };
    expect((await root.send("/openapi.json", { headers })).status).toBe(200);
    expect((await root.send("/runs", { method: "POST", headers })).status).toBe(403);
  });
});
