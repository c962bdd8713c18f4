// @module-tag temporal
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { createHandler } from "perdure/http";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { launch, perdure } from "../cli/perdure.js";
import { closedAddress, useQueue } from "../client/harness.js";
import { linesIn, useOperations } from "../operations/serve.js";
import { scratchFolder } from "../server/processes.js";
import { programPath } from "../support/programs.js";
import { until } from "../support/until.js";
import { admin, authenticate, caller, readUntil, workflowsFile } from "./harness.js";

const { client, serve, env } = useOperations("serve");
const forDev = useQueue("dev");
beforeAll(async () => void (await serve({ paths: [workflowsFile] })));

function projectWith(serve: string, more: Record<string, string> = {}) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "perdure.config.mjs"), `export default { serve: ${serve} };`);
  return { cwd, env: { ...env, ...more } };
}

const CURL = ["--silent", "--noproxy", "*"];

/** Returns the status, and the body or else the headers. */
async function curl(...args: string[]) {
  const { stdout } = await promisify(execFile)(programPath("curl"), [...CURL, "--write-out", "%{http_code}", ...args]);
  const text = stdout.slice(0, -3);
  return { status: Number(stdout.slice(-3)), body: text.startsWith("{") ? JSON.parse(text) : text };
}

const bearer = (token: string) => ["-H", `Authorization: Bearer ${token}`];

describe("perdure serve", { tags: ["curl"] }, () => {
  const [shop, ann, bob] = ["shop", "ann", "bob"].map((name) => `${name}-0123456789abcdef`) as [string, string, string];
  const config = `{
    workflows: ["order"],
    tokens: [
      { token: process.env.SHOP_TOKEN, who: "shop", can: ["start", "read"] },
      { token: "${ann}", who: "ann", roles: ["finance"], can: ["approve"] },
      { token: "${bob}", who: "bob", roles: ["sales"], can: ["approve"] },
    ],
    authenticate: ({ headers }) => headers.has("x-staff") && { who: headers.get("x-staff"), can: ["read"] },
  }`;

  async function start(more: Record<string, string> = {}) {
    const address = await closedAddress();
    const server = launch(["serve", "--listen", address], projectWith(config, { SHOP_TOKEN: `${shop}\n`, ...more }));
    await server.says(`at http://${address}`);
    return { server, api: `http://${address}/api` };
  }

  function follow(url: string) {
    const child = spawn(programPath("curl"), [...CURL, "--no-buffer", ...bearer(shop), url]);
    onTestFinished(() => void child.kill());
    const following = { text: "", ended: once(child, "close") };
    child.stdout.on("data", (text) => (following.text += text));
    return following;
  }

  test("curl alone starts a run, follows it, is refused as the wrong approver, and approves as the right one", async () => {
    const { server, api } = await start();
    const started = await curl(...bearer(shop), `${api}/runs`, "-d", '{"workflow":"order","id":"order-1"}');
    expect(started).toEqual({ status: 201, body: { runId: "order-1", created: true } });
    const events = follow(`${api}/runs/order-1/events`);
    await until(() => events.text.includes('"type":"gate_opened"'));

    const approve = (token: string) => curl(...bearer(token), `${api}/runs/order-1/approve`, "-d", '{"approved":true}');
    expect((await approve(`${ann}0`)).status).toBe(401);
    expect((await approve(shop)).status).toBe(403);
    expect(await approve(bob)).toMatchObject({ status: 409, body: { outcome: "refused" } });
    expect(await approve(ann)).toEqual({ status: 200, body: { outcome: "taken", step: "review" } });
    expect((await events.ended)[0]).toBe(0);
    const { envelope } = JSON.parse(events.text.split("data: ").at(-1)!);
    expect(envelope.outputs.result).toMatchObject({ approved: true, who: "ann", vouched_by: "handler" });

    await curl(...bearer(shop), `${api}/runs`, "-d", '{"workflow":"order","id":"order-2"}');
    const cut = follow(`${api}/runs/order-2/events`);
    await until(() => cut.text.includes("gate_opened"));
    process.kill(server.pid, "SIGTERM");
    const [{ code, stdout, stderr }] = await Promise.all([server.done, cut.ended]);
    expect(code).toBe(0);
    expect(stdout + stderr).toMatch(/^Serving the task queue "[\w-]+" at http:\S+\n$/);
  });

  test("asks the config's authenticate, answers to no foreign name, and bounds a body that comes in chunks", async () => {
    const { api } = await start({ PERDURE_URL: "https://runs.example.test" });
    const statusAt = async (host: string) =>
      (await curl("-H", "x-staff: cy", "-H", `Host: ${host}`, `${api}/runs`)).status;
    const hosts = ["localhost:9000", "runs.example.test", "other.test", "127.0.0.1.other.test"];
    expect(await Promise.all(hosts.map(statusAt))).toEqual([200, 200, 403, 403]);

    const file = join(scratchFolder(), "body.json");
    const post = (input: string) => {
      writeFileSync(file, JSON.stringify({ workflow: "order", input }));
      return curl(...bearer(shop), "-H", "Transfer-Encoding: chunked", "--data-binary", `@${file}`, `${api}/runs`);
    };
    expect((await post("small")).status).toBe(201);
    expect(await post("x".repeat(1 << 20))).toMatchObject({ status: 413, body: { error: { code: "body_too_large" } } });
  });

  test.each([
    ["{}", "nobody could call the server"],
    ['{ tokens: [{ token: process.env.NOT_SET, who: "a", can: [] }] }', "serve.tokens[0] in the config has no token"],
  ])("does not start with %s, and shows no token", async (config, message) => {
    const { code, stderr } = await perdure(["serve", "--listen", await closedAddress()], projectWith(config));
    expect(code).not.toBe(0);
    expect(stderr).toContain(message);
    expect(stderr).not.toContain("hunter2");
  });
});

test("perdure dev prints a link that signs a browser in, starts what it serves, and signs links", {
  tags: ["curl"],
}, async () => {
  const { folder, env, file } = forDev;
  const dev = launch(["dev", workflowsFile, "--port", "0", "--role", "finance"], { cwd: folder, env });
  await dev.says("Serving");
  const { origin, searchParams } = new URL(/console +(\S+)/.exec(dev.output.stderr)![1]!);
  expect(origin).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);

  const jar = file();
  const open = (token: string | null) =>
    curl("--include", "--cookie-jar", jar, `${origin}/api/runs?limit=1&token=${token}`);
  expect((await open("guessed")).status).toBe(401);
  const { status, body: headers } = await open(searchParams.get("token"));
  expect(status).toBe(303);
  expect(headers).toMatch(/^location: \/api\/runs\?limit=1\r$/m);
  expect(headers).toContain("HttpOnly; SameSite=Lax");

  const post = (path: string, body: object, ...more: string[]) =>
    curl("--cookie", jar, `${origin}/api${path}`, "-d", JSON.stringify(body), ...more);
  const mailbox = file();
  expect((await post("/runs", { workflow: "mailed", id: "mailed-by-dev", input: mailbox })).status).toBe(201);
  expect(await until(() => linesIn(mailbox)[0])).toContain(`${origin}/link/`);
  const approve = (...more: string[]) => post("/runs/mailed-by-dev/approve", { approved: true }, ...more);
  expect((await approve("-H", "Origin: http://127.0.0.1:1")).body.error.code).toBe("cross_origin");
  expect((await approve("-H", "Host: other.test")).body.error.code).toBe("foreign_host");
  expect((await approve()).body.outcome).toBe("taken");
});

describe("mounted", () => {
  const handler = createHandler({ client, authenticate, basePath: "/perdure", workflows: ["order"] });

  async function callerOf(listener: RequestListener) {
    const server = createServer(listener).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    return caller(fetch, admin, `http://127.0.0.1:${(server.address() as AddressInfo).port}/perdure/api`);
  }

  test.each<[string, () => RequestListener]>([
    ["Hono", () => getRequestListener(new Hono().all("/perdure/*", (c) => handler(c.req.raw)).fetch)],
    ["Express", () => express().all("/perdure{/*rest}", getRequestListener(handler)).use(express.json())],
  ])("in %s, the handler starts a run, streams it and takes a decision", async (name, app) => {
    const { start, send, post } = await callerOf(app());
    const path = `/runs/${encodeURIComponent(await start("order", undefined, `in/${name}`))}`;
    await readUntil(send(`${path}/events`), "gate_opened");
    expect((await post(`${path}/approve`, { approved: true })).body.outcome).toBe("taken");
  });

  test("behind a body parser, or at another path than its basePath, the handler says what is wrong", async () => {
    const post = { method: "POST", headers: { "content-type": "application/json" }, body: '{"workflow":"order"}' };
    const parsed = await callerOf(express().use(express.json()).use(getRequestListener(handler)));
    expect((await parsed.get("/runs", post)).body.error.message).toContain("body parser");
    const stripped = await callerOf(express().use("/perdure", getRequestListener(handler)));
    expect((await stripped.get("/runs", post)).body.error.message).toContain('basePath is "/perdure"');
  });
});
