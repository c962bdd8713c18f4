import fc from "fast-check";
import { beforeEach, describe, expect, test } from "vitest";
import { z } from "zod";
import { ReplyBuffer } from "../../dist/activities/agents/external/reply.js";
import { AnswerText } from "../../dist/activities/agents/models/answer-text.js";
import { outputOf } from "../support/hosts.js";
import {
  ADAPTERS,
  agent,
  ask,
  CLAUDE,
  GEMINI,
  GPT,
  GPT_6,
  LOCAL,
  lines,
  runSteps,
  SONNET,
  useEndpoint,
} from "./endpoint.js";
import { calls, tools } from "./tools.js";

const model = await useEndpoint();
const double = { name: "math_double", input: { n: 1 } };
const limits = () => model.requests.map(({ maxOutputTokens }) => maxOutputTokens);

beforeEach(() => void calls.splice(0));

/** Returns the answer in a text that arrives in these pieces, and all that was shown of it on the way. */
function read(pieces: string[]) {
  const part = { type: "text" as const, text: pieces.join(""), aside: undefined };
  let shown = "";
  let restarts = 0;
  const answer = new AnswerText(
    (delta, anew) => {
      shown = anew ? delta : shown + delta;
      if (anew) restarts++;
    },
    () => {},
    false,
  );
  for (const piece of pieces) answer.add(part, piece);
  answer.finish([part]);
  return { answer: part.text.slice(part.aside), shown, restarts };
}

describe("inline reasoning", () => {
  const tagged = [
    ["<think>\nHm.\n</think>\n\nYes.", "Yes."],
    ["\n<think></think> Yes.", "Yes."],
    ["<think>One.</think>\n<think>Two.</think>Yes.", "Yes."],
    ["<thinking>Hm.</thinking>\n\n    indented", "    indented"],
    ["<thought>Hm.</thought>Yes.", "Yes."],
    ["[THINK]Hm.[/THINK][1]", "[1]"],
    ["◁think▷Hm.◁/think▷Yes.", "Yes."],
    ["<think>Hm.</think>Close it with </think>.", "Close it with </think>."],
    ["<think>It never ends", ""],
  ];
  const unopened = [
    ["Hm.\n</think>\n\nYes.", "Yes."],
    ['Try:\n```json\n{"a":1}\n```\nNo.</think>{"a":2}', '{"a":2}'],
  ];
  const untouched = [
    "  Yes.\n",
    "<thing>Yes.</thing>",
    "<",
    "[1]",
    "Qwen writes <think>this</think> first.",
    "It ends with `</think>`.",
    "The tag </think> ends it.",
    "Like so:\n```\n</think>\n```",
    '{"log":"Hm.</think>Yes."}',
  ].map((text) => [text, text]);

  test.for([...tagged, ...unopened, ...untouched])(
    "the answer in %j is %j, however it is divided",
    ([text = "", answer]) => {
      const restarts = unopened.some(([each]) => each === text) ? 1 : 0;
      const divides = fc.property(fc.uniqueArray(fc.nat(text.length), { maxLength: 12 }), (cuts) => {
        const starts = [0, ...cuts.sort((a, b) => a - b)];
        const pieces = starts.map((start, index) => text.slice(start, starts[index + 1]));
        expect(read(pieces)).toEqual({ answer, shown: answer, restarts });
      });
      fc.assert(divides, { seed: 12, numRuns: 50, examples: [[[...Array(text.length).keys()]]] });
    },
  );

  test.for(ADAPTERS)("a draft in the reasoning of %s is never bound", async (adapter) => {
    model.play(['<think>\n```json\n{"refund":true}\n```\nNo.\n</think>\n\n{"refund":false}']);
    const envelope = await ask({ adapter, outputSchema: z.object({ refund: z.boolean() }) });
    expect(outputOf(envelope).output).toEqual({ refund: false });
  });

  test("it goes back to the model that wrote it, and to no other", async () => {
    model.play(["<think>Hm.</think>Yes.", "Sure.", "Quite."]);
    const again = (id: string, adapter: string) => agent({ id, adapter, sessionRef: "ask" });
    outputOf(await runSteps([agent({ adapter: LOCAL }), again("same", LOCAL), again("other", GPT)]));
    expect(model.requests.map((request) => lines(request)?.[1])).toEqual([
      undefined,
      "assistant: <think>Hm.</think>Yes.",
      "assistant: Yes.",
    ]);
  });

  test("a reply that is cut off in it is generated again, and one that is cut off after it is continued", async () => {
    const cut = (text: string) => ({ text, stop: "max_tokens" });
    model.play([cut("<think>H"), cut("<think>Hm.</think>The tags are "), "<think> and\n</think>\n."]);
    expect(outputOf(await ask({ maxOutputTokens: 100 })).text).toBe("The tags are <think> and\n</think>\n.");
    expect(limits()).toEqual([100, 200, 200]);
  });

  test("it is no part of a coding agent's reply either", () => {
    const reply = new ReplyBuffer();
    reply.take({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: "<think>Hm.</think>\nDone." } });
    expect(reply.answer).toBe("Done.");
  });
});

describe.each(ADAPTERS)("a reply of %s with no answer", (adapter) => {
  test("is asked for again with the same request, and is paid for", async () => {
    const usage = { input: 10, output: 5 };
    model.play([
      { reasoning: "Let me count.", usage },
      { text: "<think>Hm.</think>\n", usage },
      { text: "Seven.", usage },
    ]);
    const envelope = await ask({ adapter });
    expect(outputOf(envelope).text).toBe("Seven.");
    expect(model.requests.map(lines)).toEqual(Array(3).fill(["user: Go."]));
    expect(envelope.metadata.usage).toMatchObject({ input_tokens: 30, output_tokens: 15 });
  });

  test("fails the step once the retries are spent", async () => {
    model.play(["", " \n"]);
    const envelope = await ask({ adapter, retry: { maxAttempts: 2, initialMs: 1 } });
    expect(envelope.error).toMatchObject({ code: "agent_stopped", data: { reason: "empty_reply" } });
    expect(envelope.steps[0]?.stop_reason).toBe("failed");
    expect(envelope.steps[0]?.cost_usd === undefined).toBe(adapter === LOCAL);
  });

  test("ends a turn in which tools have run, unless it holds reasoning, but not the next turn", async () => {
    model.play([{ toolCalls: [double] }, { reasoning: "It is two." }, "", "", "Two."]);
    const envelope = await runSteps([
      agent({ adapter, tools }),
      agent({ id: "again", adapter, tools, sessionRef: "ask" }),
    ]);
    expect(outputOf(envelope).text).toBe("Two.");
    expect(model.requests.map(({ messages }) => messages.at(-1)?.role)).toEqual([
      "user",
      "tool",
      "tool",
      "user",
      "user",
    ]);
    expect(calls).toHaveLength(1);
  });
});

test.for([SONNET, GPT_6])(
  "after a tool has run, %s is asked again if all it gives is hidden reasoning",
  async (adapter) => {
    model.play([{ toolCalls: [double] }, { reasoning: "" }, "Two."]);
    expect(outputOf(await ask({ adapter, tools })).text).toBe("Two.");
  },
);

test("a reply that pauses after its compaction is sent back, and the summary is no part of the answer", async () => {
  const events = [
    { type: "message_start", message: { id: "m", model: "m", usage: { input_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block: { type: "compaction", content: null } },
    { type: "content_block_delta", index: 0, delta: { type: "compaction_delta", content: "In short." } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "compaction" }, usage: { output_tokens: 3 } },
    { type: "message_stop" },
  ];
  model.play([{ events }, "Done."]);
  expect(outputOf(await ask({ adapter: SONNET })).text).toBe("Done.");
  expect(model.requests[1]?.body).toMatchObject({
    messages: [{}, { content: [{ type: "compaction", content: "In short." }] }],
  });
});

test("a continuation may be empty", async () => {
  model.play([{ text: "All of it.", stop: "max_tokens" }, ""]);
  expect(outputOf(await ask()).text).toBe("All of it.");
});

test.for([{ text: "" }, { toolCalls: [double], stop: "MALFORMED_FUNCTION_CALL" }])(
  "a model that keeps answering %j is followed by the fallback, and no tool runs",
  async (reply) => {
    model.play([reply, reply, reply, "Dry."]);
    const envelope = await ask({ adapter: GEMINI, tools, fallback: [CLAUDE] });
    expect(outputOf(envelope).text).toBe("Dry.");
    expect([envelope.steps[0]?.adapter, calls]).toEqual([CLAUDE, []]);
  },
);

test("a malformed call that outlasts the retries is recorded in the provider's own word", async () => {
  model.play(() => ({ stop: "MALFORMED_FUNCTION_CALL" }));
  const { error, steps } = await ask({ adapter: GEMINI, tools });
  const stop = { stop_reason: "failed", raw_stop_reason: "MALFORMED_FUNCTION_CALL" };
  expect(error).toMatchObject({ code: "agent_stopped", data: { ...stop, reason: "malformed_call" } });
  expect([steps[0], model.requests.length]).toMatchObject([stop, 3]);
});

test("calls that share one id in a reply each run, with their own arguments", async () => {
  model.play([{ toolCalls: [1, 2].map((n) => ({ id: "call_0", name: "math_double", input: { n } })) }, "Done."]);
  outputOf(await ask({ adapter: LOCAL, tools }));
  expect(calls.map(({ input }) => input)).toEqual([{ n: 1 }, { n: 2 }]);
});

describe("a full context", () => {
  const full = { code: "output_truncated", data: { stop_reason: "max_tokens", reason: "context_overflow" } };

  test.for([LOCAL, GPT, "anthropic/qwen3"])(
    "that stops %s far short of its limit is named at once",
    async (adapter) => {
      model.play(() => ({ text: "So", toolCalls: [double], stop: "max_tokens", usage: { input: 4_000, output: 96 } }));
      const envelope = await ask({ adapter, tools, maxOutputTokens: 4_096 });
      expect(envelope.error).toMatchObject({
        ...full,
        message: expect.stringMatching(/context window .* is full.* 96 of the 4096/),
      });
      expect(envelope.metadata.usage).toMatchObject({ input_tokens: 4_000, output_tokens: 96 });
      expect([model.requests.length, calls.length]).toEqual([1, 0]);
    },
  );

  test("that stops a reply near its limit is named once a higher limit has not helped", async () => {
    model.play(() => ({ text: "So", stop: "max_tokens", usage: { input: 193, output: 3_903 } }));
    expect((await ask({ adapter: LOCAL })).error).toMatchObject(full);
    expect(limits()).toEqual([4_096, 8_192]);
  });

  test("is not suspected of Claude, which has a word for it", async () => {
    model.play([
      { text: "So", stop: "max_tokens", usage: { input: 4_000, output: 96 } },
      { text: " then", stop: "model_context_window_exceeded" },
    ]);
    expect((await ask()).error).toMatchObject(full);
    expect(model.requests).toHaveLength(2);
  });
});

test("reasoning that a server counts only in the total is charged, and ends a capped run", async () => {
  const usage = { prompt_tokens: 12, completion_tokens: 2, total_tokens: 1_012 };
  model.play(() => ({
    events: [{ choices: [{ delta: { content: "Hi." }, finish_reason: "stop" }], usage }, "[DONE]"],
  }));
  const args = { maxTotalCostUsd: 0.002, config: { prices: { [LOCAL]: { input: 0, output: 1 } } } };
  const envelope = await runSteps(
    ["a", "b", "c"].map((id) => agent({ id, adapter: LOCAL })),
    args,
  );
  expect(envelope).toMatchObject({
    status: "budget_exceeded",
    metadata: { cost_usd: 0.002, usage: { output_tokens: 2_000 } },
  });
});
