import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createClient } from "perdure/client";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { agentHandlers } from "../../dist/activities/agents/handlers.js";
import { createInvoke } from "../../dist/activities/handler.js";
import { memoryStorage } from "../../dist/storage/memory-storage.js";
import { readTranscript } from "../../dist/storage/transcripts.js";
import { CLAUDE_PRICE, lines, useEndpoint } from "../agents/endpoint.js";
import { describeHosts, inProcessHost, outputOf, temporalHost, temporalServer } from "../support/hosts.js";
import { until } from "../support/until.js";
import { said } from "../threads/support.js";
import * as workflows from "./workflows.js";

const model = await useEndpoint();

/** How many streams that have no ending are being held open, with all of their text read. */
let stalled = 0;

/** Gives the endpoint's reply, but holds one that `breaks` open until the call is aborted, as a slow model would. */
const stalling: typeof fetch = async (url, init) => {
  const response = await fetch(url, init);
  const text = await response.text();
  if (!text.includes("message_start") || text.includes("message_stop")) return new Response(text, response);
  const body = new ReadableStream({
    start(controller) {
      controller.enqueue(Buffer.from(text));
      init?.signal?.addEventListener("abort", () => controller.error(init.signal?.reason));
    },
    pull: () => void stalled++,
  });
  return new Response(body, response);
};

const adapter = "slow";
const slow = createAnthropic({ baseURL: `${model.url}/v1`, apiKey: "key", fetch: stalling })("claude-sonnet-4-5");
const config = { adapters: { slow } };
const path = new URL("./workflows.ts", import.meta.url).pathname;
const temporal = temporalHost(path, { config });
const { address, taskQueue, home } = temporal;
const inProcess = inProcessHost({ config: { ...config, storage: { dir: join(home, "storage") } } });
const client = createClient({ address, taskQueue, home });
afterAll(client.close);

const halfway = { text: "It is on its w", breaks: "close" } as const;
let chat: string;
beforeEach(() => {
  [chat, stalled] = [randomUUID(), 0];
});

describeHosts({ hosts: [inProcess, temporal] }, (host) => {
  test("a call that is cancelled in the middle of its reply keeps its text, and is charged once", async () => {
    const cancelled = async (reply: () => any, isUnderWay: () => unknown) => {
      model.play(reply);
      const run = await host.start(workflows.chat, { chat, adapter, text: "Where is it?" }, { maxTotalCostUsd: 1 });
      await until(isUnderWay);
      await run.cancel();
      return run.result();
    };
    const silent = await cancelled(
      () => new Promise(() => {}),
      () => model.requests.length,
    );
    chat = randomUUID();
    const envelope = await cancelled(
      () => halfway,
      () => stalled,
    );
    expect(envelope).toMatchObject({ status: "cancelled", metadata: { cost_usd: silent.metadata.cost_usd } });
    expect(envelope.metadata.cost_usd).toBeGreaterThan(model.bill(CLAUDE_PRICE));

    model.play(["Sorry."]);
    outputOf(await host.run(workflows.chat, { chat, adapter, text: "Stop." }));
    expect(lines(model.requests[0])).toEqual(["user: Where is it?", "assistant: It is on its w", "user: Stop."]);
    expect(said(await client.threads.get(chat))).toHaveLength(4);
  });
});

const unserved = temporalServer();

test("a call whose worker shuts down in the middle of its reply is made again", { tags: ["temporal"] }, async () => {
  const { createWorker } = await import("perdure/worker");
  const { taskQueue, home } = unserved;
  const serve = async () => {
    const worker = await createWorker({
      paths: [path],
      connection: { address },
      taskQueue,
      home,
      config,
      shutdownGraceTime: 1,
    });
    const running = worker.run();
    return () => {
      worker.shutdown();
      return running;
    };
  };
  model.play([halfway, "It is on its way."]);
  const stopFirst = await serve();
  const run = await unserved.start(workflows.chat, { chat, adapter, text: "Where is it?" });
  await until(() => stalled);
  await stopFirst();
  const stopSecond = await serve();
  const envelope = await run.result().finally(stopSecond);
  expect(outputOf(envelope)).toBe("It is on its way.");
  expect(envelope.logs.map(({ message }) => message)).toContain(
    'attempt 1 of a call of "slow" was lost with its worker',
  );
  expect(model.requests.map(lines)).toEqual([["user: Where is it?"], ["user: Where is it?"]]);
});

describe("the handler", () => {
  const invoke = createInvoke(agentHandlers({ config }));
  const storage = memoryStorage();
  const base = { adapter, run: "r", step: "s", turn: 0, generation: 0, attempt: 1, tools: [], timeoutMs: 60_000 };
  const call = (fields: object, signal = new AbortController().signal): Promise<any> =>
    invoke({ v: 1, op: "perdure.model", request: { ...base, without: [], ...fields } }, { storage, signal });
  const stopped = async (fields: object) => {
    model.play([halfway]);
    const controller = new AbortController();
    const reply = call({ said: [{ role: "user", text: "Where is it?" }], ...fields }, controller.signal);
    await until(() => stalled);
    controller.abort();
    return reply;
  };

  test("gives an older bundle's stopped call a fault, as it always has", async () => {
    expect(Object.keys(await stopped({}))).toEqual(["fault"]);
  });

  test.each([
    ["continues", [], "ay."],
    ["replaces", ["prefill"], "It is on its way."],
  ])("%s a partial reply that a turn begins with, though its limit cannot be doubled", async (_, without, rest) => {
    const outputLimit = 64_000;
    const { transcript } = (await stopped({ keepsText: true, outputLimit })).result;
    model.play([rest]);
    const { result } = await call({ transcript, said: [], outputLimit, without });
    expect(result.text).toBe("It is on its way.");
    expect((await readTranscript(storage, result.transcript)).map(({ role }) => role)).toEqual(["user", "assistant"]);
  });
});
