import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { text } from "node:stream/consumers";
import { httpDriver } from "perdure/drivers";
import { expect, onTestFinished, test, vi } from "vitest";
import { until } from "../support/until.js";
import { call, tool } from "./call.js";

const JSON_TYPE = { "content-type": "application/json" };

async function serve(answer: RequestListener = (_, response) => response.writeHead(200, JSON_TYPE).end('{"ok":true}')) {
  const seen: any[] = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    seen.push({ method, url, headers, body: await text(request), at: Date.now() });
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => void server.close().closeAllConnections();
  onTestFinished(close);
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  const driver = (fields: object = {}, options: object = {}) =>
    httpDriver({ id: "api", baseUrl: `${url}/v1/`, calls: [{ tool, ...fields }], ...options });
  return { seen, url, driver, close };
}

test("a user's text stays text in the path, the query and the body", async () => {
  const { seen, driver } = await serve();
  const nasty = "../a/b?x=1&y#z %2e é";
  const fields = { path: (q: string) => ["users", q], query: (q: string) => ({ q, n: [1, 2], no: undefined }) };
  expect((await call(driver({ ...fields, body: (q: string) => ({ q }) }), nasty)).output).toEqual({ ok: true });
  const url = new URL(seen[0].url, "http://x");
  expect(url.pathname.split("/").map(decodeURIComponent)).toEqual(["", "v1", "users", nasty]);
  expect([...url.searchParams].flat()).toEqual(["q", nasty, "n", "1", "n", "2"]);
  expect(seen[0]).toMatchObject({ method: "POST", body: JSON.stringify({ q: nasty }), headers: JSON_TYPE });
});

test("half of an emoji is sent as U+FFFD, and text that only looks like its escape is not", async () => {
  const { seen, driver } = await serve();
  await call(driver({ query: (q: string) => ({ q }), body: (q: string) => ({ [q]: [q] }) }), "\\ud83c \\\ud83c 🎉");
  const sent = "\\ud83c \\\ufffd 🎉";
  expect(new URL(seen[0].url, "http://x").searchParams.get("q")).toBe(sent);
  expect(JSON.parse(seen[0].body)).toEqual({ [sent]: [sent] });
});

test("text that no escape can carry is refused before anything is sent", async () => {
  const { seen, driver } = await serve();
  for (const segment of ["..", ".", "", null, "\ud800"]) {
    expect((await call(driver({ path: (s: string) => ["users", s] }), segment)).code).toBe("input_invalid");
  }
  const { message } = await call(driver({ headers: (note: string) => ({ "x-note": note }) }), "a\r\nx-admin: 1");
  expect(message).toMatch(/input_invalid.*"x-note" holds a line break/);
  expect(seen).toEqual([]);
});

test.each([
  [404, "safe", 1],
  [501, "safe", 1],
  [500, "safe", 3],
  [500, {}, 1],
  [429, {}, 3],
  [503, {}, 3],
])("status %i with the policy %j gets %i attempts, all with one idempotency key", async (status, policy, attempts) => {
  const { seen, driver } = await serve((_, response) => response.writeHead(status, { "retry-after": "0" }).end("why"));
  const result = await call(driver({ method: "PUT" }), {}, policy);
  expect(result).toMatchObject({ code: `http_${status}`, attempts, message: expect.stringContaining("why") });
  const key = seen[0].headers["idempotency-key"];
  expect(key).toMatch(/^\w{32}$/);
  expect(seen.map(({ headers }) => headers["idempotency-key"])).toEqual(Array(attempts).fill(key));
});

test("the next attempt waits as long as Retry-After says", async () => {
  const { seen, driver } = await serve((_, response) =>
    response.writeHead(seen.length === 1 ? 429 : 200, { "retry-after": "1" }).end("fine"),
  );
  expect((await call(driver(), {}, "safe")).output).toBe("fine");
  expect(seen[1].at - seen[0].at).toBeGreaterThanOrEqual(990);
});

test("a request that was cut off is not sent again unless that is safe", async () => {
  const { driver } = await serve((request) => request.socket.destroy());
  expect(await call(driver({ method: "POST" }))).toMatchObject({ code: "unreachable", attempts: 1 });
  expect(await call(driver({ method: "POST" }), {}, "safe")).toMatchObject({ code: "unreachable", attempts: 3 });
});

test.each([200, 401])("a secret that the server repeats with status %i is not in the envelope", async (status) => {
  vi.stubEnv("SHOP_LOGIN", "s3cr3t/of-the-shop");
  const { seen, driver } = await serve((request, response) =>
    response.writeHead(status, JSON_TYPE).end(JSON.stringify({ got: request.headers["x-login"] })),
  );
  const { envelope } = await call(driver({}, { headers: { "x-login": { env: "SHOP_LOGIN", prefix: "As " } } }));
  expect(seen[0].headers["x-login"]).toBe("As s3cr3t/of-the-shop");
  expect(JSON.stringify(envelope)).toContain("As [redacted]");
  expect(JSON.stringify(envelope)).not.toContain("s3cr3t");
});

test("an output keeps a value that is also in a variable which the driver does not use", async () => {
  vi.stubEnv("PARTITION_KEY", "customer_id");
  const { driver } = await serve((_, response) =>
    response.writeHead(200, JSON_TYPE).end('{"customer_id":"customer_id"}'),
  );
  expect((await call(driver())).envelope.outputs.result).toEqual({ customer_id: "customer_id" });
});

test("an output keeps its keys, and an error of the user's keeps its words", async () => {
  vi.stubEnv("TENANT", "acme-corp");
  const { driver } = await serve((_, response) => response.writeHead(200, JSON_TYPE).end('{"acme-corp":1}'));
  const options = { headers: { "x-tenant": { env: "TENANT" } } };
  expect((await call(driver({}, options))).output).toEqual({ "acme-corp": 1 });
  const output = () => Promise.reject(new Error("missing key: customer_id"));
  expect((await call(driver({ output }, options))).message).toContain("missing key: customer_id");
});

test("a redirect is followed within the origin, and takes no header elsewhere", async () => {
  const other = await serve();
  const { seen, driver } = await serve((request, response) =>
    response.writeHead(307, { location: request.url === "/moved" ? other.url : "/moved" }).end(),
  );
  expect((await call(driver())).code).toBe("http_307");
  expect([seen.length, other.seen.length]).toEqual([2, 0]);
});

test("a reply that never ends is cut off by its size, or by the timeout", async () => {
  let closed = 0;
  const { driver } = await serve((_, response) => response.on("close", () => closed++).write("x".repeat(2_000)));
  expect((await call(driver({}, { maxBytes: 1_000 }))).code).toBe("limit_exceeded");
  expect((await call(driver(), {}, { timeoutMs: 1_500 })).code).toBe("timeout");
  await until(() => closed === 2);
});

test("okStatuses and output make an answer of a 404", async () => {
  const { driver } = await serve((_, response) => response.writeHead(404).end());
  const fields = { okStatuses: [404], output: ({ status }: any) => status !== 404 };
  expect((await call(driver(fields))).output).toBe(false);
});

test("a wrong option, or an unset variable, is named", async () => {
  const { driver } = await serve();
  expect(() => driver({ methd: "GET" })).toThrow(/httpDriver: unknown field "calls\[0\].methd". Fields: tool, method/);
  expect((await call(driver({}, { baseUrl: { env: "NO_SUCH_URL" } }))).message).toMatch(/"baseUrl".*NO_SUCH_URL/);
});
