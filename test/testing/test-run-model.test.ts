import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createOpenAI } from "@ai-sdk/openai";
import { defineTool, workflow } from "perdure";
import { testRun, testThreads } from "perdure/testing";
import { beforeEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { ADAPTERS, CLAUDE } from "../agents/endpoint.js";

const network = vi.fn(() => Promise.reject(new Error("a request has left the process")));
vi.stubGlobal("fetch", network);
beforeEach(() => () => expect(network).not.toHaveBeenCalled());

const double = defineTool({
  id: "double",
  description: "Doubles a number",
  inputSchema: z.object({ n: z.number() }),
  execute: ({ input }) => input.n * 2,
});

const asking = (adapter: string, more = {}) =>
  workflow({ id: "asking" }).agent("ask", { adapter, system: "Count.", prompt: "Go.", tools: [double], ...more });

test.each([...ADAPTERS, "my-own"])("a list of replies scripts %s, with no key and no config", async (adapter) => {
  const run = await testRun(asking(adapter), {
    model: [{ toolCalls: [{ name: "double", input: { n: 2 } }] }, "Four."],
  });
  expect(run.output.text).toBe("Four.");
  expect(run.requests[1]).toMatchObject({ step: "ask", adapter, system: "Count.", tools: ["double"] });
  expect(run.transcripts.ask).toMatchObject({
    system: "Count.",
    messages: [
      { role: "user", content: "Go." },
      { role: "assistant", adapter, content: [{ toolName: "double", input: { n: 2 } }] },
      { role: "tool", content: [{ output: { type: "json", value: 4 } }] },
      { role: "assistant", content: [{ text: "Four." }] },
    ],
  });
});

test("each step may have a script of its own, by its path, its pattern or its id", async () => {
  const many = workflow({ id: "many" })
    .map("each", {
      over: () => [1, 2, 3],
      body: (item) => item.agent("ask", { adapter: CLAUDE, prompt: (b) => `Item ${b.item}` }),
    })
    .agent("sum", { adapter: "openai/gpt-4o", prompt: (b) => JSON.stringify(b.steps.each).match(/<.*?>/g)!.join("") });
  const run = await testRun(many, {
    model: { "each[1]/ask": ["<special>"], "each[*]/ask": ({ prompt }) => `<${prompt}>`, sum: ({ prompt }) => prompt },
  });
  expect(run.output.text).toBe("<Item 1><special><Item 3>");
  expect(Object.keys(run.transcripts).sort()).toEqual(["each[0]/ask", "each[1]/ask", "each[2]/ask", "sum"]);
});

test("a scripted model has its adapter's price, falls back in virtual time, and replaces a configured one", async () => {
  const config = { adapters: { spare: createOpenAI({ apiKey: "real" })("gpt-4o") } };
  const run = await testRun(asking(CLAUDE, { fallback: ["spare"] }), {
    config,
    maxTotalCostUsd: 1,
    model: ({ adapter }) =>
      adapter === CLAUDE ? { status: 503 } : { text: "Here.", usage: { input: 40, output: 10 } },
  });
  expect(run.transcripts.ask?.messages.at(-1)).toMatchObject({ adapter: "spare", cost_usd: 0.0002 });
  expect(run.elapsedMs).toBeGreaterThan(1_000);
});

test.each(ADAPTERS)("a reply of %s that is held and then reset leaves its text in the transcript", async (adapter) => {
  const until = vi.fn();
  const run = await testRun(asking(adapter, { retry: { maxAttempts: 1 } }), {
    model: [{ text: "One two", hold: { after: "One", until }, breaks: "reset" }],
  });
  expect(until).toHaveBeenCalledOnce();
  expect(run.error?.code).toBe("model_unavailable");
  expect(run.transcripts.ask?.messages.at(-1)).toMatchObject({ content: [{ text: "One two" }], unfinished: true });
});

test("a script that is missing, runs out or throws rejects the test, whatever the workflow catches", async () => {
  const careless = asking(CLAUDE, { catch: { steps: [{ kind: "transform", id: "shrug", compute: () => "fine" }] } });
  await expect(testRun(careless, { model: [] })).rejects.toThrow("'ask' needs reply 1 of a script that has 0");
  await expect(testRun(careless, { model: { other: [] } })).rejects.toThrow("no script for it. It has: other.");
  const failing = () => expect.fail("The prompt is wrong.");
  await expect(testRun(careless, { model: failing })).rejects.toThrow("The prompt is wrong.");
  const unheld = [{ text: "One", hold: { after: "Two", until() {} } }];
  await expect(testRun(careless, { model: unheld })).rejects.toThrow('held after "Two", which is not in its text');
  await expect(testRun(careless, { model: "Hi" as any })).rejects.toThrow("`model` must be a list of replies");
});

const chat = workflow({ id: "chat", inputSchema: z.string() }).agent("reply", {
  adapter: CLAUDE,
  thread: "ada",
  prompt: (b) => b.input,
});

test("runs share threads only if they are given the same ones, which are never in the config's storage", async () => {
  const config = { storage: join(tmpdir(), `perdure-unused-${process.pid}`) };
  const model = ({ messages }: { messages: unknown[] }) => `That makes ${messages.length}.`;
  const { threads } = await testRun(chat, { input: "One.", model, config });
  expect((await testRun(chat, { input: "Two.", model, config, threads })).output.text).toBe("That makes 3.");
  expect((await testRun(chat, { input: "Two.", model, config })).output.text).toBe("That makes 1.");
  await Promise.all(["Three.", "Four."].map((input) => testRun(chat, { input, model, threads })));
  expect((await threads.get("ada")).messages.at(-1)?.content).toMatchObject([{ text: "That makes 7." }]);
  expect(existsSync(config.storage)).toBe(false);
  await expect(testRun(chat, { threads: {} as any })).rejects.toThrow("`threads` must be what testThreads() gives");
});

test.each(ADAPTERS)("a run that is cancelled while a reply of %s is held keeps the text so far", async (adapter) => {
  const stop = new AbortController();
  const until = () => new Promise(() => stop.abort());
  const threads = testThreads();
  const model = [{ text: "Once upon a time", hold: { after: "Once upon", until } }];
  const run = await testRun(asking(adapter, { thread: "ada" }), { model, threads, signal: stop.signal });
  expect(run.error?.code).toBe("cancelled");
  expect(run.transcripts.ask?.messages.at(-1)).toMatchObject({ content: [{ text: "Once upon" }], unfinished: true });
  expect(run.transcripts.ask?.messages).toMatchObject((await threads.get("ada")).messages);
});
