// @module-tag temporal
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { createWorker } from "perdure/worker";
import { afterAll, expect, test } from "vitest";
import { freePorts } from "../../dist/worker/embedded/ports.js";
import { launch } from "../cli/perdure.js";
import { gatesOf, main, useQueue } from "../client/harness.js";
import { until } from "../support/until.js";
import { useSlowModel } from "./slow-model.js";

const workflows = join(import.meta.dirname, "workflows.ts");
const queue = useQueue("telemetry");
const own = useQueue("own-sdk");
const { client } = queue;
const model = await useSlowModel();

// An OTLP/HTTP receiver.
const received: { url?: string; type?: string; token?: unknown; body: Buffer }[] = [];
const receiver = createServer(async (request, response) => {
  const { url, headers } = request;
  received.push({ url, type: headers["content-type"], token: headers["x-token"], body: await buffer(request) });
  response.writeHead(200).end();
});
await once(receiver.listen(0, "127.0.0.1"), "listening");
afterAll(() => void receiver.close().closeAllConnections());

function spans() {
  return received
    .filter(({ type }) => type === "application/json")
    .flatMap(({ body }) => JSON.parse(body.toString()).resourceSpans)
    .flatMap(({ scopeSpans }) => scopeSpans[0].spans)
    .map((span) => ({
      ...span,
      attributes: Object.fromEntries(span.attributes.map(({ key, value }: any) => [key, Object.values(value)[0]])),
    }));
}

const workers: { kill(signal: "SIGKILL"): void; done: Promise<unknown> }[] = [];
afterAll(() => Promise.all(workers.map((worker) => [worker.kill("SIGKILL"), worker.done][1])));

async function startWorker(flags: string[]) {
  const env = {
    ...queue.env,
    ...model.env,
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(receiver.address() as { port: number }).port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_EXPORTER_OTLP_HEADERS: "x-token=ours",
    OTEL_BSP_SCHEDULE_DELAY: "50",
    OTEL_SERVICE_NAME: "reviews",
  };
  const child = spawn(process.execPath, [main, "worker", workflows, ...flags], {
    env: { ...process.env, ...env },
    cwd: queue.folder,
  });
  let stderr = "";
  child.stderr.on("data", (text) => (stderr += text));
  const worker = { kill: child.kill.bind(child), done: once(child, "close").then(([code]) => ({ code, stderr })) };
  workers.push(worker);
  await until(() => stderr.includes("Serving") || child.exitCode !== null);
  expect(stderr).toContain("Serving");
  return worker;
}

let metricsAt: string;
let healthAt: string;
const get = (address: string, path: string) => fetch(`http://${address}${path}`);
let second: Awaited<ReturnType<typeof startWorker>>;

test("a receiver gets one connected trace, with no span doubled by a worker that replays the run", async () => {
  const first = await startWorker([]);
  const { runId } = await client.start("nested");
  (await model.next()).callTool();
  (await model.next()).say("A secret-marker in a reply.").end();
  await gatesOf(client, runId);
  await until(() => spans().some(({ name }) => name === "invoke_agent inner/ask"));
  first.kill("SIGKILL");
  await first.done;

  const ports = await freePorts({ metrics: [], health: [] });
  [metricsAt, healthAt] = [`127.0.0.1:${ports.metrics}`, `127.0.0.1:${ports.health}`];
  const flags = ["--metrics", metricsAt, "--health", String(ports.health), "--log-format", "json"];
  second = await startWorker(flags);
  await client.approve(runId, { approved: true });
  expect((await client.result(runId)).status).toBe("succeeded");
  await client.status(`${runId}/inner`);
  await until(() => spans().some(({ name }) => name === "invoke_workflow nested"));

  const all = spans();
  const nameOf = (id: string) => all.find(({ spanId }) => spanId === id)?.name;
  expect(new Set(all.map(({ traceId }) => traceId)).size).toBe(1);
  expect(new Set(all.map(({ spanId }) => spanId)).size).toBe(all.length);
  expect(all.map(({ name, parentSpanId }) => `${name} < ${parentSpanId ? nameOf(parentSpanId) : ""}`).sort()).toEqual([
    "approval inner/sign < subworkflow inner",
    "chat llama < invoke_agent inner/ask",
    "chat llama < invoke_agent inner/ask",
    "execute_tool math.double < invoke_agent inner/ask",
    "group prepare < invoke_workflow nested",
    "invoke_agent inner/ask < subworkflow inner",
    "invoke_workflow nested < ",
    "map each < invoke_workflow nested",
    "parallel both < invoke_workflow nested",
    "subworkflow inner < invoke_workflow nested",
    "tool both/x/last < parallel both",
    "tool both/y/last < parallel both",
    "tool each/twice < map each",
    "tool each/twice < map each",
    "transform prepare/a < group prepare",
    "transform prepare/b < group prepare",
  ]);
  expect(all.find(({ name }) => name === "chat llama").attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai-compatible",
    "gen_ai.request.model": "llama",
    "gen_ai.usage.input_tokens": 11,
    "gen_ai.usage.output_tokens": 7,
    "perdure.run.id": runId,
  });
  expect(received[0]).toMatchObject({ url: "/v1/traces", token: "ours" });
  expect(received[0]?.body.toString()).toContain('"stringValue":"reviews"');
});

test("a failure marks its spans with its code, and no span holds a prompt, a reply or an error's message", async () => {
  await client.result((await client.start("failing")).runId);
  await until(() => spans().some(({ name }) => name === "invoke_workflow failing"));
  const failed = spans().filter(({ status }) => status.code === 2);
  expect(failed.map(({ name, attributes }) => [name, attributes["error.type"]])).toEqual([
    ["tool bad", "negative"],
    ["invoke_workflow failing", "negative"],
  ]);
  expect(Buffer.concat(received.map(({ body }) => body)).toString()).not.toContain("secret-marker");
});

test("a worker serves Temporal's metrics and its own, which count nothing that it has only replayed", async () => {
  const { runId } = await client.start("nested");
  (await model.next()).say("Yes.").end();
  await gatesOf(client, runId);
  await client.cancel(runId);
  await client.result(runId);

  const lines = (await (await get(metricsAt, "/metrics")).text()).split("\n");
  const sum = (name: string, ...labels: string[]) =>
    lines
      .filter((line) => line.startsWith(`${name}{`) && labels.every((label) => line.includes(label)))
      .reduce((total, line) => total + Number(line.split(" ").at(-1)), 0);
  expect(["succeeded", "failed", "cancelled"].map((status) => sum("perdure_runs_total", status))).toEqual([1, 1, 1]);
  expect(sum("perdure_steps_total", 'kind="transform"', 'workflow="nested"')).toBe(2);
  expect(sum("perdure_tool_attempts_total", 'tool="math.double"', "succeeded")).toBe(4);
  expect(sum("perdure_tool_attempts_total", "failed")).toBe(1);
  expect(sum("perdure_gates_opened_total", 'kind="approval"')).toBe(1);
  expect(sum("perdure_model_calls_total", "succeeded")).toBe(1);
  expect([sum("perdure_model_tokens_total", "input"), sum("perdure_model_tokens_total", "output")]).toEqual([11, 7]);
  expect(sum("temporal_workflow_completed")).toBeGreaterThan(0);
});

test("a worker is ready until it drains and live until it stops, and logs JSON lines", async () => {
  const statusAt = async (path: string) => {
    const response = await get(healthAt, path);
    return `${response.status} ${((await response.json()) as { status: string }).status}`;
  };
  await until(
    () => statusAt("/readyz"),
    (status) => status === "200 ok",
  );
  expect((await get(healthAt, "/other")).status).toBe(404);

  await client.start("talk");
  const inFlight = await model.next();
  second.kill("SIGTERM");
  await until(
    () => statusAt("/readyz"),
    (status) => status === "503 draining",
  );
  expect(await statusAt("/livez")).toBe("200 ok");
  inFlight.say("Bye.").end();
  const { code, stderr } = await second.done;
  expect(code).toBe(0);
  const entries = stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(entries.at(-1)).toEqual({ time: expect.stringMatching(/^\d{4}-/), level: "info", message: "Stopped." });
});

test("`run` sends its spans as protobuf by default, before it exits", async () => {
  const endpoint = `http://127.0.0.1:${(receiver.address() as { port: number }).port}`;
  const env = { ...own.env, OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_BSP_SCHEDULE_DELAY: "600000" };
  await launch(["run", workflows, "--workflow", "failing"], { env, cwd: own.folder }).done;
  expect(received.at(-1)?.type).toBe("application/x-protobuf");
  expect(received.at(-1)?.body.includes("invoke_workflow failing")).toBe(true);
});

const options = { paths: [workflows], connection: { address: own.address }, taskQueue: own.taskQueue, home: own.home };

test("a program's own processors get the spans, and a sampler keeps or drops each trace whole", async () => {
  Object.assign(process.env, { OTEL_TRACES_SAMPLER: "parentbased_traceidratio", OTEL_TRACES_SAMPLER_ARG: "0.5" });
  const exporter = new InMemorySpanExporter();
  const worker = await createWorker({ ...options, telemetry: { spanProcessors: [new SimpleSpanProcessor(exporter)] } });
  const run = async () => own.client.result((await own.client.start("failing")).runId);
  await worker.runUntil(() => Promise.all(Array.from({ length: 24 }, run)));

  const traces = exporter.getFinishedSpans().map((span) => span.spanContext().traceId);
  expect(traces.length).toBe(2 * new Set(traces).size);
  expect(traces.length).toBeGreaterThan(0);
  expect(traces.length).toBeLessThan(48);
});

test.each([
  [{ metrics: "everywhere" }, 'the metrics address is the string "everywhere". Give a port'],
  [{ health: 70_000 }, "the health address is the number 70000"],
  [{ logFormat: "xml" }, 'the log format is the string "xml". Formats: text, json.'],
  [{ metric: 1 }, 'unknown key "metric". Keys: spanProcessors, metrics, health, logFormat.'],
  [{ spanProcessors: [{}] }, "must be an array of span processors"],
])("the options %j are refused", async (telemetry, message) => {
  await expect(createWorker({ ...options, telemetry: telemetry as never })).rejects.toThrow(message);
});

test("a port that is taken stops the worker at start, and is named", async () => {
  const { port } = receiver.address() as { port: number };
  const project = { env: own.env, cwd: own.folder };
  for (const [flag, what] of [
    ["--health", "health checks"],
    ["--metrics", "metrics"],
  ] as const) {
    const { code, stderr } = await launch(["worker", workflows, flag, String(port)], project).done;
    expect([code, stderr]).toEqual([2, expect.stringContaining(`cannot serve ${what} at 127.0.0.1:${port}`)]);
  }
});
