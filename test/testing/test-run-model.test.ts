import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createOpenAI } from "@ai-sdk/openai";
import { defineTool, implementTool, workflow } from "perdure";
import { mcpDriver } from "perdure/drivers";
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

test("a transcript says what a summary has replaced, and has the prompt of a turn whose summary failed", async () => {
  const threads = testThreads();
  const options = { threads, config: { contextWindows: { [CLAUDE]: 2_000 } } };
  const say = (input: string, summary: object) =>
    testRun(chat, { ...options, input, model: ({ summarizes }) => (summarizes ? summary : "word ".repeat(200)) });
  let run = await say("Turn 0.", {});
  for (let turn = 1; !run.error && turn < 20; turn++) run = await say(`Turn ${turn}.`, { status: 400 });
  expect(run.requests.at(-1)?.summarizes).toBe(true);
  expect(run.transcripts.reply?.messages.at(-1)?.content).toMatch(/^Turn/);

  const { transcripts, requests } = await say("Again.", { text: "They talked." });
  const { messages, summaries } = transcripts.reply!;
  expect(messages[0]?.content).toBe("Turn 0.");
  expect(summaries?.at(-1)).toMatchObject({ text: "They talked.", adapter: CLAUDE, cost_usd: expect.any(Number) });
  const sent = requests.at(-1)!.messages.map(({ text }) => text);
  const kept = messages.slice(summaries!.at(-1)!.replaces, -1);
  const text = kept.map(({ content }) => (typeof content === "string" ? content : (content[0] as any).text));
  expect(sent.join("")).toMatch(new RegExp(`They talked[^T]*${text.join("")}$`));
});

test("the calls of an MCP server's tools are recorded, and a stub takes those of its id", async () => {
  const server = { command: resolve("node_modules/.bin/mcp-server-filesystem"), args: [import.meta.dirname] };
  const tools = [{ mcp: mcpDriver({ id: "files", server }) }];
  const read = defineTool({ id: "read_text_file", description: "Reads", inputSchema: z.any(), outputSchema: z.any() });
  const toolCalls = [{ name: "list_allowed_directories" }, { name: "read_text_file", input: { path: "none" } }];
  const run = await testRun(asking(CLAUDE, { tools }), {
    stubs: [implementTool(read, () => "Stubbed.")],
    model: [{ toolCalls }, "Done."],
  });
  expect(run.calls.map(({ tool }) => tool)).toEqual(["list_allowed_directories", "read_text_file"]);
  const results = run.requests[1]?.messages.slice(-2).map(({ text }) => text);
  expect(results).toEqual([expect.stringContaining(import.meta.dirname), "Stubbed."]);
});
