import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { mcpDriver } from "perdure/drivers";
import { expect, onTestFinished, test, vi } from "vitest";
import { processesNaming, startNode } from "../server/processes.js";
import { until } from "../support/until.js";
import { call, tool } from "./call.js";
import { countingServer } from "./counting-server.mjs";

const file = join(import.meta.dirname, "counting-server.mjs");
const server = { command: process.execPath, args: [file], env: { LOGIN: { env: "COUNTING_LOGIN" } } };
const calling = (name: string, at: any = server) => mcpDriver({ id: "counting", server: at, calls: [{ tool, name }] });
vi.stubEnv("COUNTING_LOGIN", "0123-login-4567");

test("calls share one process, and the call after a crash gets another", async () => {
  const pids = await Promise.all([1, 2, 3].map(async () => (await call(calling("pid"))).output));
  expect(pids).toEqual(Array(3).fill(expect.stringMatching(/^\d+$/)));
  expect(new Set(pids).size).toBe(1);
  const crashed = await call(calling("crash"));
  expect(crashed).toMatchObject({
    code: "unreachable",
    attempts: 1,
    message: expect.stringContaining("out of cheese"),
  });
  const { output } = await call(calling("pid"));
  expect(output).toMatch(/^\d+$/);
  expect(output).not.toBe(pids[0]);
});

test("the server gets the idempotency key and its secret, and the run does not get the secret", async () => {
  expect((await call(calling("key"))).output).toMatch(/^\w{32} \[redacted\]$/);
});

test("half of an emoji reaches the server as U+FFFD", async () => {
  expect((await call(calling("echo"), { text: "cut \ud83c" })).output).toBe("cut \ufffd");
});

test("a wrong name lists the server's tools", async () => {
  expect((await call(calling("pod"), {}, "safe")).message).toMatch(/no_route.*no tool "pod". It has: pid, key, crash/);
});

test.each(["ends", "is killed"])(
  "no server is left when the process that called it %s",
  { tags: ["ps"] },
  async (how) => {
    const mark = randomUUID();
    const source = `
    import { runWorkflow } from "perdure";
    import { mcpDriver } from "perdure/drivers";
    const tool = { id: "pid" };
    const driver = mcpDriver({ id: "counting", server: { command: process.execPath, args: [${JSON.stringify(file)}, process.env.MARK] }, calls: [{ tool }] });
    await runWorkflow({ workflow: { id: "w", steps: [{ kind: "tool", id: "s", tool, candidates: [driver], input: () => ({}) }] } });
    console.log("called");
    process.stdin.resume();`;
    const caller = startNode(["--input-type=module", "-e", source], { env: { MARK: mark } });
    await until(() => caller.output.stdout || caller.output.stderr);
    expect(caller.output).toEqual({ stdout: "called\n", stderr: "" });
    expect(processesNaming(mark)).not.toEqual([]);
    if (how === "ends") expect(await (caller.stdin.end() && caller.exited)).toBe(0);
    else await caller.kill();
    await until(() => processesNaming(mark).length === 0, undefined, 20_000);
  },
);

test("over HTTP, a session that the server has forgotten is made again", async () => {
  const sessions = new Map<unknown, StreamableHTTPServerTransport>();
  const logins = new Set<unknown>();
  const http = createServer(async (request, response) => {
    logins.add(request.headers["x-login"]);
    const id = request.headers["mcp-session-id"];
    if (id !== undefined) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end();
    const fresh = randomUUID();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => fresh });
    sessions.set(fresh, transport);
    await countingServer().connect(transport);
    await transport.handleRequest(request, response);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void http.close().closeAllConnections());
  const url = `http://127.0.0.1:${(http.address() as any).port}/mcp`;
  const driver = calling("pid", { url, headers: { "x-login": { env: "COUNTING_LOGIN" } } });

  expect(await call(driver)).toMatchObject({ output: String(process.pid), attempts: 1 });
  sessions.clear();
  expect(await call(driver)).toMatchObject({ output: String(process.pid), attempts: 2 });
  expect([...logins]).toEqual(["0123-login-4567"]);
});
