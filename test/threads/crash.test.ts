// @module-tag temporal
import { randomUUID } from "node:crypto";
import { createClient } from "perdure/client";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sha256 } from "../../dist/storage/content.js";
import { useEndpoint } from "../agents/endpoint.js";
import { outputOf, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { startWorkerProcess } from "../support/worker-process.js";
import { call, echo, said } from "./support.js";

const model = await useEndpoint();
const server = temporalServer();
const { address, taskQueue, home } = server;
const client = createClient({ address, taskQueue, home });
afterAll(client.close);

const startWorker = (settings: object) =>
  startWorkerProcess(server, new URL("./workflows.ts", import.meta.url).pathname, settings);
const thread = async (chat: string) => said(await client.threads.get(chat));
const POST = "perdure.semaphore.post";
const semaphoreOf = (chat: string) =>
  server.client.workflow.getHandle(`perdure.semaphore/${sha256(`thread ${JSON.stringify(chat)}`)}`);

test("twenty runs on one thread, on two workers of which one is killed, each leave their prompt and its reply", async (t) => {
  const workers = await Promise.all(
    ["first", "second"].map(async (key) => ({
      key,
      ...(await startWorker({ env: { ANTHROPIC_API_KEY: key } })),
    })),
  );
  t.onTestFinished(async () => void (await Promise.all(workers.map((worker) => worker.kill()))));
  // The worker that sends the sixth request dies before it has the reply.
  model.play(async (request) => {
    if (request.index === 5) await workers.find(({ key }) => key === request.headers["x-api-key"])?.kill();
    return echo(request);
  });

  const chat = randomUUID();
  const texts = Array.from({ length: 20 }, (_, index) => `No. ${index}`);
  const envelopes = await Promise.all(texts.map((text) => server.run("chat", { chat, text })));
  expect(envelopes.map(outputOf)).toEqual(texts.map((text) => `Re ${text}`));
  const messages = await thread(chat);
  const order = messages.filter((_, index) => index % 2 === 0).map((line) => line.replace("user: ", ""));
  expect(order.toSorted()).toEqual(texts.toSorted());
  expect(messages).toEqual(order.flatMap((text) => [`user: ${text}`, `assistant: Re ${text}`]));
  expect(model.requests).toHaveLength(21);
  expect((await semaphoreOf(chat).describe()).status.name).toBe("COMPLETED");
}, 180_000);

describe.concurrent("with a holder that is parked, and one activity slot", () => {
  beforeAll(async () => {
    model.play((request) => (request.messages.at(-1)?.text === "Close it." ? call("close") : echo(request)));
    return (await startWorker({ options: { maxConcurrentActivityTaskExecutions: 1 } })).kill.bind(null, "SIGKILL");
  });

  async function park() {
    const chat = randomUUID();
    const holder = await server.start("chat", { chat, text: "Close it." });
    await holder.gates("reply/close[0]");
    return { chat, holder };
  }

  async function queue(chat: string, text: string) {
    const run = await server.start("chat", { chat, text });
    await run.until(({ logs }) => logs.length > 0);
    return run;
  }

  test("a terminated holder loses the thread, a terminated waiter is passed over, and the call has a result", async () => {
    const { chat, holder } = await park();
    const [gone, waiter] = [await queue(chat, "Gone."), await queue(chat, "Hello?")];
    await Promise.all([gone.handle.terminate(), holder.handle.terminate()]);
    expect(outputOf(await waiter.result())).toBe("Re Hello?");
    expect(await thread(chat)).toEqual([
      ...["user: Close it.", "assistant: close()", expect.stringMatching(/^tool: outcome_unknown/)],
      ...["user: Hello?", "assistant: Re Hello?"],
    ]);
  });

  test("if the semaphore is terminated, the former holder's turn fails and changes nothing", async () => {
    const { chat, holder } = await park();
    await semaphoreOf(chat).terminate();
    outputOf(await server.run("chat", { chat, text: "Hello?" }));
    const before = await thread(chat);
    await holder.approve({ approved: true });
    expect([(await holder.result()).error.code, await thread(chat)]).toEqual(["thread_moved", before]);
  });

  test("a semaphore refuses a malformed claim, and takes back a permit that its workflow does not want", async () => {
    const [{ chat, holder }, other] = [await park(), await park()];
    const semaphore = semaphoreOf(chat);
    await expect(semaphore.executeUpdate(POST, { args: [[{ claim: { ticket: 7 } }]] })).rejects.toThrow();
    const late = { ticket: "late", limit: 1, workflow: { workflowId: other.holder.id } };
    await semaphore.executeUpdate(POST, { args: [[{ claim: late }]] });
    const waiter = await queue(chat, "Hello?");
    await holder.approve({ approved: true });
    expect(outputOf(await waiter.result())).toBe("Re Hello?");
  });

  test("a semaphore keeps its queue when it continues as new", async () => {
    const { chat, holder } = await park();
    const waiters = [await queue(chat, "1"), await queue(chat, "2")];
    const semaphore = semaphoreOf(chat);
    const { runId } = await semaphore.describe();
    const release = () => semaphore.executeUpdate(POST, { args: [[{ release: "nobody's" }]] }).catch(() => {});
    await until(async () => {
      for (let round = 0; round < 5; round++) await Promise.all(Array.from({ length: 10 }, release));
      return (await semaphore.describe()).runId !== runId;
    });
    await holder.approve({ approved: true });
    await Promise.all(waiters.map((run) => run.result()));
    expect((await thread(chat)).slice(-4)).toEqual(["user: 1", "assistant: Re 1", "user: 2", "assistant: Re 2"]);
  });
});
