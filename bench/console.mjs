// How long the console's pages take on large runs and full inboxes, and what many viewers of one run cost.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { InterceptingCall } from "@grpc/grpc-js";
import { serve } from "@hono/node-server";
import { Client, Connection } from "@temporalio/client";
import { createClient } from "../dist/client/index.js";
import { createHandler } from "../dist/http/index.js";
import { figure, median, table, times } from "./report.mjs";

const [ITEMS, GATES, VIEWERS, WATCH_MS] = [100_000, 1_000, 100, 10_000];
const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));
const approver = { who: "ann", roles: ["finance"], can: ["read", "approve"] };
const occurrences = (page, text) => page.split(text).length - 1;

async function until(holds) {
  while (!(await holds())) await sleep(250);
}

/** Each request goes to a new handler, which has read nothing yet. */
async function timePage(client, path, identity = approver) {
  const handler = createHandler({ client, authenticate: () => identity });
  const began = performance.now();
  const response = await handler(new Request(`http://bench.test${path}`));
  const page = await response.text();
  assert.equal(response.status, 200, page);
  return { ms: performance.now() - began, page };
}

async function pages({ client, count }) {
  const row = table("Page", "Median, ms", "Slowest, ms", "Had rows", "Had all their rows", "kB");
  const report = (name, samples) => {
    const taken = samples.map(({ ms }) => ms);
    const share = (holds) => `${samples.filter(({ page }) => holds(page)).length} of ${samples.length}`;
    const some = share((page) => /class="row"|<article|scope="row"/.test(page));
    const all = share((page) => !/aria-busy="true"|data-continue>/.test(page));
    const size = figure(samples.at(-1).page.length / 1_000);
    row(name, figure(median(taken)), figure(Math.max(...taken)), some, all, size);
  };
  async function measure(name, path, check, identity) {
    const samples = [];
    for (let round = 0; round < 7; round++) samples.push(await timePage(client, path, identity));
    for (const { page } of samples) check(page);
    report(name, samples);
  }

  await client.result((await client.start("items", 3, { id: "small" })).runId);
  await measure("A run of 3 items", "/runs/small", (page) => assert.match(page, /3 items|being read/));

  await client.start("items", ITEMS, { id: "large" });
  await until(async () => (await client.status("large")).steps[0]?.counts);
  const busy = [];
  do {
    busy.push(await timePage(client, "/runs/large"));
    assert.match(busy.at(-1).page, /100,000 items|being read/);
    await sleep(1_000);
  } while ((await count("WorkflowId = 'large' AND ExecutionStatus = 'Running'")) > 0);
  report("A run of 100,000 items, while it keeps the worker busy", busy);
  await client.result("large");
  await measure("The same, once it has ended", "/runs/large", (page) => {
    if (!page.includes("being read")) assert.match(page, /100,000 items.*100 failed.*4999 is refused/s);
  });

  const isFull = (page) => assert.ok(occurrences(page, "Pay this out?") === 20 || page.includes("data-continue>"));
  await client.start("gates", GATES, { id: "gates" });
  await until(async () => (await client.status("gates")).metadata.pending_count === GATES);
  await measure("An inbox of 1,000 gates in one run", "/", isFull);
  await client.cancel("gates");
  await client.result("gates");

  for (let from = 0; from < GATES; from += 10)
    await Promise.all(Array.from({ length: 10 }, () => client.start("gate")));
  await until(async () => (await count("PerdureStatus = 'approval_required'")) === GATES);
  await measure("An inbox of 1,000 gates in as many runs", "/", isFull);
  const goesOn = (page) => assert.ok(page.includes("data-continue>") && !page.includes("Pay this out?"));
  await measure("The same, for someone who may decide none", "/", goesOn, { ...approver, roles: [] });
  await measure("The list of those runs", "/runs", (page) => assert.equal(occurrences(page, 'scope="row"'), 25));
}

async function viewers({ client, requests }) {
  const fetch = createHandler({ client, authenticate: () => approver });
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0 });
  await once(server, "listening");

  async function watch(path, number) {
    const { runId } = await client.start("ticks");
    const url = `http://127.0.0.1:${server.address().port}${path.replace(":id", runId)}`;
    const child = fork(pathOf("./viewers.mjs"), [url, number]);
    await once(child, "message");
    await sleep(2_000);
    const [before, cpu] = [requests.count, process.cpuUsage()];
    await sleep(WATCH_MS);
    const [asked, { user, system }] = [requests.count - before, process.cpuUsage(cpu)];
    child.send("report");
    const [fewest] = await once(child, "message");
    assert.ok(fewest > 5, `a viewer has had only ${fewest} messages`);
    child.disconnect();
    await client.cancel(runId);
    return [asked, (user + system) / 1_000].map((total) => total / (WATCH_MS / 1_000));
  }

  const row = table("Following a run", "Each second", "1 viewer", "100 viewers", "Ratio");
  const streams = { "The console's page": "/runs/:id/live", "The API's events": "/api/runs/:id/events" };
  for (const [name, path] of Object.entries(streams)) {
    const rounds = [];
    for (let round = 0; round < 3; round++) rounds.push([await watch(path, 1), await watch(path, VIEWERS)]);
    const [one, many] = [0, 1].map((side) => [0, 1].map((index) => median(rounds.map((each) => each[side][index]))));
    for (const [index, what] of ["Requests to Temporal", "The handler's CPU, ms"].entries())
      row(name, what, figure(one[index]), figure(many[index]), times(many[index] / one[index]));
  }
  server.close().closeAllConnections();
}

export async function consolePages({ home, address }) {
  const options = { paths: [pathOf("./console-workflows.mjs")], connection: { address }, home };
  const env = { ...process.env, PERDURE_LOG_LEVEL: "error" };
  const worker = fork(pathOf("../test/support/serve.mjs"), [JSON.stringify(options)], { env });
  const requests = { count: 0 };
  const counting = (call, next) => {
    requests.count++;
    return new InterceptingCall(next(call));
  };
  const connection = await Connection.connect({ address, interceptors: [counting] });
  const [client, temporal] = [createClient({ connection, home }), new Client({ connection })];
  const count = async (query) => (await temporal.workflow.count(query)).count;
  try {
    await once(worker, "message");
    await viewers({ client, requests });
    await pages({ client, count });
  } finally {
    worker.kill("SIGKILL");
    await client.close();
    await connection.close();
  }
}
