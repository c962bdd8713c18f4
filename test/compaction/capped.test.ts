import { defineTool, workflow } from "perdure";
import { type ScriptedReply, type ScriptedRequest, testRun, testThreads } from "perdure/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { said } from "../threads/support.js";
import { factsIn, filler, sizeOf, summaryOf, textOf } from "./support.js";

const adapter = "anthropic/claude-sonnet-4-5";
const page = defineTool({
  id: "page",
  description: "Fetches a page.",
  inputSchema: z.object({}),
  execute: () => filler(500_000),
});

/** A chat whose every run has the same cap, which buys far less than the model's window holds. */
function cappedChat(reply: (request: ScriptedRequest) => ScriptedReply | string = () => "Noted.", fields = {}) {
  const threads = testThreads();
  const chat = workflow({ id: "chat", inputSchema: z.string() }).agent("reply", {
    ...{ adapter, thread: "t", tools: [page], ...fields },
    prompt: (b) => b.input,
  });
  const model = (request: any) => (request.summarizes ? summaryOf(request) : reply(request));
  const say = (input: string) => testRun(chat, { threads, input, model, maxTotalCostUsd: 0.25 });
  return { say, thread: async () => said(await threads.get("t")) };
}

test("a thread is summarised before it costs more to send than a run may spend", async () => {
  const { say } = cappedChat();
  const runs = [];
  for (let n = 0; n < 14; n++) runs.push(await say(`FACT-${n} ${filler(6_000)}`));
  expect(runs.map(({ envelope }) => envelope.status)).toEqual(Array(14).fill("succeeded"));
  expect(factsIn(textOf(runs[13].requests.at(-1)))).toBe(14);
});

test("a step's own atTokens holds under a cap too", async () => {
  const { say } = cappedChat(undefined, { compact: { atTokens: 50_000 } });
  await say(filler(15_000));
  expect((await say(filler(15_000))).requests.map(({ summarizes }) => Boolean(summarizes))).toEqual([false]);
});

test("a result of 2 MB is cut to what the cap affords", async () => {
  const { say } = cappedChat(({ messages }) =>
    messages.length === 1 ? { toolCalls: [{ name: "page", input: {} }] } : "Read.",
  );
  const { output, requests } = await say("Read the page.");
  expect(output.text).toBe("Read.");
  expect(sizeOf(requests[1])).toBeLessThan(10_000);
});

test("a prompt that the cap refuses stays in the thread, and later turns are sent its start and can read the rest", async () => {
  const pasted = `${filler(150_000)}THE END`;
  const { say, thread } = cappedChat(({ messages }) => {
    const { role, text } = messages.at(-1)!;
    if (role === "tool" || !text.endsWith("How does it end?")) return text.slice(0, 7);
    const { id } = JSON.parse(/message is too long.* with ({.*})/.exec(text)![1]);
    return { toolCalls: [{ name: "read_tool_result", input: { id, offset: pasted.length - 7 } }] };
  });
  expect((await say(pasted)).envelope.error.code).toBe("budget_exceeded");
  expect((await say("How does it end?")).output.text).toBe("THE END");
  expect((await say("Thanks.")).output.text).toBe("Thanks.");
  // The summariser is not sent all of it either.
  const later = [await say(filler(6_000)), await say(filler(6_000))];
  expect(later.map(({ envelope }) => envelope.status)).toEqual(["succeeded", "succeeded"]);
  expect(later.flatMap(({ requests }) => requests).filter(({ summarizes }) => summarizes)).toHaveLength(1);
  expect((await thread())[0] === `user: ${pasted}`).toBe(true);
});
