import { beforeEach, describe, expect, test } from "vitest";
import { z } from "zod";
import { outputOf } from "../support/hosts.js";
import { ADAPTERS, agent, ask, CLAUDE, GEMINI, GPT, LOCAL, lines, runSteps, useEndpoint } from "./endpoint.js";
import { calls, tools } from "./tools.js";

const model = await useEndpoint();
const double = (n: number) => ({ name: "math_double", input: { n } });
const limits = () => model.requests.map(({ maxOutputTokens }) => maxOutputTokens);
const userMessages = () => model.requests.map(({ messages }) => messages.filter(({ role }) => role === "user").length);

beforeEach(() => void calls.splice(0));

describe.each(ADAPTERS)("%s", (adapter) => {
  test("a completed reply is bound, and recorded with its reason and usage", async () => {
    model.play([{ text: "Héllo, wörld 🌍", usage: { input: 100, output: 20, cacheRead: 40 } }]);
    const envelope = await ask({ adapter, system: () => "Be brief." });
    expect(outputOf(envelope)).toEqual({ sessionId: expect.stringMatching(/^sess_/), text: "Héllo, wörld 🌍" });
    const usage = { input_tokens: 100, output_tokens: 20, cache_read_tokens: 40 };
    expect(envelope.steps[0]).toMatchObject({ adapter, stop_reason: "completed", continuations: 0, usage });
    expect(envelope.metadata.usage).toEqual(usage);
    expect(model.requests).toMatchObject([{ system: "Be brief.", prompt: "Go." }]);
  });

  test("tool calls run one at a time, in order, and all have results before the next request", async () => {
    model.play([{ text: "Working.", toolCalls: [double(1), double(2)] }, "Six."]);
    expect(outputOf(await ask({ adapter, tools })).text).toBe("Six.");
    expect(calls.map(({ input }) => input)).toEqual([{ n: 1 }, { n: 2 }]);
    expect(lines(model.requests[1])).toEqual(["user: Go.", "assistant: Working.", 'tool: {"n":2}', 'tool: {"n":4}']);
    expect(model.requests[1]?.messages[1]?.toolCalls).toEqual(["math_double", "math_double"]);
  });

  test.each([{ toolCalls: [] }, { toolCalls: [double(1)] }])(
    "a filtered reply fails, and runs no tool",
    async ({ toolCalls }) => {
      model.play([{ text: "Some", toolCalls, stop: "content_filter" }]);
      const { error } = await ask({ adapter, tools });
      const reason = adapter === CLAUDE ? "refusal" : "content_filter";
      expect(error).toMatchObject({ code: "agent_stopped", data: { stop_reason: reason } });
      expect([model.requests.length, calls.length]).toEqual([1, 0]);
    },
  );

  test.each([{ toolCalls: [] }, { toolCalls: [double(1)] }])(
    "an unknown reason is never taken for success",
    async ({ toolCalls }) => {
      model.play([{ text: "Some", toolCalls, stop: "solar_flare" }]);
      const envelope = await ask({ adapter, tools });
      expect(envelope.error).toMatchObject({ code: "agent_stopped", data: { stop_reason: "unknown" } });
      expect(envelope.steps[0]).toMatchObject({ stop_reason: "unknown", raw_stop_reason: "solar_flare" });
      expect(calls).toEqual([]);
    },
  );

  test("a tool call whose arguments were cut off never runs, and is generated again with twice the limit", async () => {
    const cut = { toolCalls: [{ name: "math_double", arguments: '{"n": 12' }], stop: "max_tokens" };
    model.play([cut, { toolCalls: [double(1234)] }, "Done."]);
    expect(outputOf(await ask({ adapter, tools, maxOutputTokens: 100 })).text).toBe("Done.");
    expect(calls.map(({ input }) => input)).toEqual([{ n: 1234 }]);
    expect(limits()).toEqual([100, 200, 200]);
    expect(lines(model.requests[1])).toEqual(["user: Go."]);
  });

  test("a whole call before a cut-off one runs, and only it enters the transcript", async () => {
    model.play([{ toolCalls: [double(1), { name: "account_whoami", arguments: "" }], stop: "max_tokens" }, "Done."]);
    outputOf(await ask({ adapter, tools }));
    expect(calls.map(({ tool }) => tool)).toEqual(["math.double"]);
    expect(model.requests[1]?.messages[1]?.toolCalls).toEqual(["math_double"]);
  });

  test.each(["close", "reset"] as const)(
    "a stream that ends by %s is retried, and nothing of it is kept",
    async (breaks) => {
      model.play([
        { text: "Half an ans", toolCalls: [double(1)], breaks },
        { text: "Whole.", usage: { input: 5, output: 7 } },
      ]);
      const envelope = await ask({ adapter, tools });
      expect(outputOf(envelope).text).toBe("Whole.");
      expect(envelope.metadata.usage).toEqual({ input_tokens: 5, output_tokens: 7 });
      expect(calls).toEqual([]);
      expect(lines(model.requests[1])).toEqual(["user: Go."]);
    },
  );
});

test("max_tokens, then pause, then completed gives the whole text, with no user message made up", async () => {
  model.play([{ text: "One, two, ", stop: "max_tokens" }, { text: " three, fo", stop: "pause" }, "ur."]);
  const envelope = await ask();
  expect(outputOf(envelope).text).toBe("One, two, three, four.");
  expect(model.requests.map(lines)).toEqual([
    ["user: Go."],
    ["user: Go.", "assistant: One, two,"],
    ["user: Go.", "assistant: One, two, three, fo"],
  ]);
  expect(envelope.steps[0]).toMatchObject({ stop_reason: "completed", raw_stop_reason: "end_turn", continuations: 2 });
  expect(envelope.logs.map(({ message }) => message)).toEqual(["turn ended: completed, continuations: 2"]);
});

test("whitespace at a seam is kept when the model does not write it again", async () => {
  model.play([{ text: "A line.\n\n", stop: "max_tokens" }, "Another."]);
  expect(outputOf(await ask()).text).toBe("A line.\n\nAnother.");
});

test("a later turn sees a continued reply as one message", async () => {
  model.play([{ text: "Hal", stop: "max_tokens" }, "f and half.", "Yes."]);
  await runSteps([agent(), agent({ id: "again", sessionRef: "ask", prompt: "Sure?" })]);
  expect(lines(model.requests[2])).toEqual(["user: Go.", "assistant: Half and half.", "user: Sure?"]);
});

test.each([GPT, GEMINI, LOCAL])("%s, which takes no prefill, generates again until the reply fits", async (adapter) => {
  const text = "word ".repeat(200);
  model.play(() => text);
  expect(outputOf(await ask({ adapter, maxOutputTokens: 100 })).text).toBe(text);
  expect(limits()).toEqual([100, 200, 400]);
  expect(model.requests.map(lines)).toEqual(Array(3).fill(["user: Go."]));
});

test("a model that refuses a prefill generates again, and is not offered one a second time", async () => {
  const text = "word ".repeat(200);
  model.play(({ messages }) => (messages.at(-1)?.role === "assistant" ? { status: 400, text: "no prefill" } : text));
  const envelope = await ask({ maxOutputTokens: 100 });
  expect(outputOf(envelope).text).toBe(text);
  expect(limits()).toEqual([100, 100, 200, 400]);
  expect(envelope.steps[0]?.continuations).toBe(2);
});

test("a limit that can grow no more fails with output_truncated", async () => {
  model.play(({ maxOutputTokens = 0 }) => (maxOutputTokens > 200 ? { status: 400 } : "word ".repeat(999)));
  expect((await ask({ adapter: GPT, maxOutputTokens: 100 })).error.code).toBe("output_truncated");
  expect(limits()).toEqual([100, 200, 400]);

  model.play(() => ({ toolCalls: [{ name: "math_double", arguments: "{" }], stop: "max_tokens" }));
  expect((await ask({ tools, maxOutputTokens: 40_000 })).error.code).toBe("output_truncated");
  expect(limits()).toEqual([40_000, 64_000]);
});

test("a full context window is not continued", async () => {
  model.play([{ text: "So", stop: "model_context_window_exceeded" }]);
  expect((await ask()).error.code).toBe("output_truncated");
  expect(model.requests).toHaveLength(1);
});

test.each([
  [undefined, 17],
  [0, 1],
  [3, 4],
])("maxContinuations of %s allows %i generations, of whatever kinds", async (maxContinuations, requests) => {
  const replies = [{ text: "a", stop: "max_tokens" }, { text: "b", stop: "pause" }, { toolCalls: [double(1)] }];
  model.play(({ index }) => replies[index % 3] as object);
  const envelope = await ask({ tools, maxContinuations });
  expect(envelope.error.code).toBe("continuation_limit");
  expect(userMessages()).toEqual(Array(requests).fill(1));
  expect(envelope.steps[0]?.continuations).toBe(requests - 1);
  expect(envelope.logs.filter(({ message }) => message.startsWith("turn ended"))).toHaveLength(1);
});

test("the allowance resets with each prompt, and a continuation spends no re-prompt", async () => {
  const cut = (text: string) => ({ text, stop: "max_tokens" });
  model.play([cut('{"n":'), '"x"}', cut('{"n":'), "1}"]);
  const envelope = await ask({ outputSchema: z.object({ n: z.number() }), maxContinuations: 1, maxRetries: 1 });
  expect(outputOf(envelope).output).toEqual({ n: 1 });
  expect(userMessages()).toEqual([1, 1, 2, 2]);
});

test.each([-1, 1.5, Number.NaN, Number.POSITIVE_INFINITY, "3"])("maxContinuations of %s is refused", async (given) => {
  const { error } = await ask({ maxContinuations: given as number });
  expect(error).toMatchObject({ code: "invalid_workflow", message: expect.stringContaining("maxContinuations") });
});

test.each([
  [CLAUDE, "refusal", "refusal"],
  [GPT, "refusal", "refusal"],
  [LOCAL, "refusal", "refusal"],
  [CLAUDE, "tool_calls", "tool_calls"],
  [LOCAL, "tool_calls", "tool_calls"],
  [LOCAL, "error", "failed"],
])("%s ending in %s with no call fails as %s", async (adapter, stop, reason) => {
  model.play([{ text: "No.", stop }]);
  expect((await ask({ adapter, tools })).error).toMatchObject({ code: "agent_stopped", data: { stop_reason: reason } });
  expect(model.requests).toHaveLength(1);
});

test("a reply that the provider cancelled cancels the step", async () => {
  model.play(() => ({ text: "Hm", stop: "cancelled" }));
  const envelope = await ask({ adapter: LOCAL });
  expect(envelope).toMatchObject({ status: "cancelled", steps: [{ status: "cancelled", stop_reason: "cancelled" }] });
});

test.each([CLAUDE, LOCAL])("with no reason from %s, it is inferred from the calls", async (adapter) => {
  model.play([
    { toolCalls: [double(4)], stop: null },
    { text: "Eight.", stop: null },
  ]);
  const envelope = await ask({ adapter, tools });
  expect(outputOf(envelope).text).toBe("Eight.");
  expect(calls).toHaveLength(1);
  expect(envelope.steps[0]?.raw_stop_reason).toBeUndefined();
});

test("a raw reason that is not a short token is not kept", async () => {
  model.play([{ text: "x", stop: "see <script> for details" }]);
  const envelope = await ask();
  expect(envelope.steps[0]?.stop_reason).toBe("unknown");
  expect(JSON.stringify(envelope)).not.toContain("script>");
});

test.each([CLAUDE, GPT, LOCAL])("a repeated ending from %s is ignored, with its usage", async (adapter) => {
  model.play([{ text: "Once.", usage: { input: 5, output: 7 }, repeats: "max_tokens" }]);
  const envelope = await ask({ adapter });
  expect(outputOf(envelope).text).toBe("Once.");
  expect(envelope.metadata.usage).toEqual({ input_tokens: 5, output_tokens: 7 });
});

test("cancelling outranks the provider's reason, and a late reply runs nothing", async () => {
  const controller = new AbortController();
  model.play(() => {
    controller.abort();
    return { toolCalls: [double(1)] };
  });
  const envelope = await ask({ tools }, { signal: controller.signal });
  expect(envelope).toMatchObject({ status: "cancelled", steps: [{ stop_reason: "cancelled" }] });
  expect([model.requests.length, calls.length]).toEqual([1, 0]);
});
