import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { createClient } from "perdure/client";
import { afterAll, beforeEach, expect, test } from "vitest";
import { CLAUDE, CLAUDE_PRICE, LOCAL, useEndpoint } from "../agents/endpoint.js";
import { describeHosts, inProcessHost, outputOf, temporalHost } from "../support/hosts.js";
import { said } from "../threads/support.js";
import { factsIn, filler, isSummarizer, sizeOf, textOf, withWindow } from "./support.js";
import * as workflows from "./workflows.js";

const WINDOW = 8_000;

const model = await useEndpoint();
const config = { contextWindows: { [CLAUDE]: WINDOW } };
const temporal = temporalHost(new URL("./workflows.ts", import.meta.url).pathname, { config });
const { address, taskQueue, home } = temporal;
const inProcess = inProcessHost({ config: { ...config, storage: { dir: join(home, "storage") } } });
const client = createClient({ address, taskQueue, home });
afterAll(client.close);

let chat: string;
beforeEach(() => {
  chat = randomUUID();
});
const thread = async () => said(await client.threads.get(chat));
const long = (n: number) => `FACT-${n} ${filler(2_000)}`;
const largest = () => Math.max(...model.requests.map(sizeOf));

describeHosts({ hosts: [inProcess, temporal] }, (host) => {
  const say = (text: string, options?: object, adapter?: string) =>
    host.run(workflows.chat, { chat, text, adapter }, options);

  test("near its window a thread is summarised, by a call that is paid for and logged, and keeps every message", async () => {
    model.play(withWindow(WINDOW));
    const envelopes = [];
    for (const n of [0, 1, 2, 3, 4]) envelopes.push(await say(long(n), { maxTotalCostUsd: 1 }));
    expect(envelopes.map(outputOf)).toEqual(Array(5).fill("Noted."));
    expect(model.requests.map(isSummarizer)).toEqual([false, false, true, false, false, true, false]);
    expect(largest()).toBeLessThan(WINDOW);

    const last = model.requests.at(-1)!;
    expect([last.system, factsIn(textOf(last))]).toEqual(["Be kind.", 5]);
    const cost = envelopes.reduce((sum, { metadata }) => sum + (metadata.cost_usd ?? 0), 0);
    expect(cost).toBeCloseTo(model.bill(CLAUDE_PRICE), 9);
    expect(envelopes[2]?.logs.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(/^compacted the conversation at about \d+ tokens: ".*" summarised 4 messages$/),
    );
    expect(await thread()).toEqual([0, 1, 2, 3, 4].flatMap((n) => [`user: ${long(n)}`, "assistant: Noted."]));
  });

  test("a model whose window is not known is summarised once its provider refuses a request", async () => {
    model.play(withWindow(WINDOW));
    for (const n of [0, 1, 2, 3]) expect(outputOf(await say(long(n), undefined, LOCAL))).toBe("Noted.");
    expect(model.requests.filter((request) => sizeOf(request) > WINDOW)).toHaveLength(1);
    expect(factsIn(textOf(model.requests.at(-1)!))).toBe(4);
  });

  test("a result of 2 MB does not end the turn, the model reads on in it, and the thread has it whole", async () => {
    const lines = 25_000;
    model.play(
      withWindow(WINDOW, ({ messages }) => {
        const { role, text } = messages.at(-1)!;
        if (role === "user") return { toolCalls: [{ name: "fetch", input: { lines } }] };
        if (text.includes("the end of the result")) return text.match(/(\d+)\D+\n\n\[/)?.[1] ?? "";
        const [, length, input = ""] = /of (\d+)\. For more, call read_tool_result with (.*)\.\]$/.exec(text) ?? [];
        return {
          toolCalls: [{ name: "read_tool_result", input: { ...JSON.parse(input), offset: Number(length) - 100 } }],
        };
      }),
    );
    expect(Buffer.byteLength(workflows.page(lines))).toBeGreaterThan(2 << 20);
    expect(outputOf(await say("What is the last line?"))).toBe("24999");
    expect(largest()).toBeLessThan(WINDOW);
    expect(model.requests.map(({ tools }) => tools.length)).toEqual([1, 2, 2]);
    expect((await thread())[2] === `tool: ${workflows.page(lines)}`).toBe(true);
  });

  test("a prompt that alone overflows fails its turn at once, and the thread goes on", async () => {
    model.play(withWindow(WINDOW));
    await say("FACT-0");
    const { error } = await say(filler(20_000));
    expect(error).toMatchObject({ code: "model_failed", data: { reason: "context_overflow" } });
    expect(outputOf(await say("Still there?"))).toBe("Noted.");
    expect(model.requests.map(isSummarizer)).toEqual([false, false, false]);
    expect(textOf(model.requests[2]!)).toBe("FACT-0\nNoted.\nStill there?");
  });
});

test("a stream has the reply, and nothing of the summary", { tags: ["temporal"] }, async () => {
  model.play(withWindow(WINDOW));
  for (const n of [0, 1]) await inProcess.run(workflows.chat, { chat, text: long(n) });
  const { id } = await temporal.start(workflows.chat, { chat, text: long(2) });
  const texts = [];
  for await (const event of client.stream(id)) if (event.type.startsWith("text")) texts.push((event as any).text);
  expect([texts.join(""), model.requests.filter(isSummarizer).length]).toEqual(["Noted.", 1]);
  expect(texts).not.toContain(undefined);
});

test("a retry does not pay again for the summary of a turn that failed after it", { tags: ["temporal"] }, async () => {
  model.play(withWindow(WINDOW));
  for (const n of [0, 1]) await inProcess.run(workflows.chat, { chat, text: long(n) });
  model.play(withWindow(WINDOW, ({ index }) => (index < 3 ? { status: 503 } : "At last.")));
  const { runId } = await client.start("chat", { chat, text: long(2) });
  expect((await client.result(runId)).error?.code).toBe("model_unavailable");
  expect(outputOf(await client.result((await client.retry(runId)).runId))).toBe("At last.");
  expect(model.requests.map(isSummarizer)).toEqual([true, false, false, false]);
  expect(await thread()).toHaveLength(6);
});

test("what is truncated away is in no later request, though it had been summarised", {
  tags: ["temporal"],
}, async () => {
  model.play(withWindow(WINDOW));
  const say = (text: string) => inProcess.run(workflows.chat, { chat, text });
  for (const n of [0, 1, 2, 3, 4]) await say(long(n));
  const { messages } = await client.threads.get(chat);
  await client.threads.truncate(chat, { from: messages[6]!.id });
  model.play(withWindow(WINDOW));
  await say("And now?");
  expect(model.requests).toHaveLength(1);
  expect(textOf(model.requests[0]!).match(/FACT-\d/g)).toEqual(["FACT-0", "FACT-1", "FACT-2"]);
});
