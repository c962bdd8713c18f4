import { describe, expect, test } from "vitest";
import { checkConfig } from "../../dist/worker/config.js";
import {
  ADAPTERS,
  agent,
  ask,
  CLAUDE,
  CLAUDE_PRICE,
  follow,
  GPT,
  LOCAL,
  runSteps,
  SONNET,
  useEndpoint,
} from "../agents/endpoint.js";
import { result, useWorkspaces } from "../results/replies.js";
import { outputOf } from "../support/hosts.js";
import { factsIn, filler, history, isSummarizer, sizeOf, summaryOf, textOf, withWindow } from "./support.js";
import { fetchPage } from "./workflows.js";

const model = await useEndpoint();
const newWorkspace = useWorkspaces();
const summaries = () => model.requests.filter(isSummarizer);
const last = () => model.requests.at(-1)!;
const windows = (contextWindows: Record<string, number>) => ({ config: { contextWindows } });
const tenTurns = { messages: () => history(10), compact: { atTokens: 1_500 } };

describe("a conversation is summarised", () => {
  test("only with compact", async () => {
    model.play(withWindow(1_500));
    const { error } = await ask({ messages: () => history(10) }, windows({ [CLAUDE]: 1_500 }));
    expect([error.data?.reason, model.requests.length]).toEqual(["context_overflow", 1]);
  });

  test("near the window that the price list gives", async () => {
    for (const [turns, expected] of [
      [20, 0],
      [30, 1],
    ] as const) {
      model.play(withWindow(8_192));
      outputOf(await ask({ adapter: "openai/gpt-4", messages: () => history(turns), compact: true }));
      expect(summaries()).toHaveLength(expected);
      expect(Math.max(...model.requests.map((each) => sizeOf(each) + each.maxOutputTokens!))).toBeLessThan(8_192);
    }
  });

  test("when the provider reports more input than the text would have, and only once for one report", async () => {
    model.play(withWindow(1e6, ({ index }) => ({ text: "Hm.", usage: { input: index === 1 ? 190_000 : 10 } })));
    const compact = true;
    outputOf(await runSteps([agent({ compact }), ...["b", "c", "d"].map((id) => follow(id, { compact }))]));
    expect(model.requests.map(isSummarizer)).toEqual([false, false, true, false, false]);
  });

  test("but for the latest turns, within keepTokens, and the latest system prompt", async () => {
    model.play(withWindow(1e6));
    const compact = { atTokens: 2_000, keepTokens: 800 };
    const messages = () => [{ role: "system" as const, content: "Old." }, ...history(10)];
    outputOf(await runSteps([agent({ messages, system: "New." }), follow("b", { compact }), follow("c")]));
    expect(model.requests.map(isSummarizer)).toEqual([false, true, false, false]);
    expect(last().system).toBe("New.");
    expect(textOf(last()).match(/Noted \d/g)).toEqual(["Noted 7", "Noted 8", "Noted 9"]);
    expect(factsIn(textOf(last()))).toBe(10);
  });

  test.each([...ADAPTERS, SONNET])(
    "within one long turn of %s, which keeps its prompt word for word",
    async (adapter) => {
      let rounds = 0;
      const call = () => ({ name: "fetch", input: { lines: 15, title: `FACT-${rounds} ` } });
      model.play(
        withWindow(4_000, () => (++rounds > 12 ? "Done." : { reasoning: "Hm.", toolCalls: [call(), call()] })),
      );
      const step = { adapter, prompt: "Find them all.", tools: [fetchPage], compact: { atTokens: 3_000 } };
      const prices = { [LOCAL]: { input: 1, output: 1 } };
      expect(outputOf(await ask(step, { maxTotalCostUsd: 5, config: { prices } })).text).toBe("Done.");
      expect(summaries().length).toBeGreaterThan(2);
      expect(model.requests.length - summaries().length).toBe(13);
      expect(factsIn(textOf(last()))).toBe(12);
      expect(last().messages[0]?.text).toMatch(/<\/summary>\s+Find them all\.$/);
    },
  );

  test("once, though a step with a result rewinds its own turn", async () => {
    model.play(withWindow(1e6, () => result()));
    const fields = { result: true, cwd: newWorkspace(), compact: { atTokens: 12_000 } } as const;
    outputOf(await runSteps([agent({ ...fields, messages: () => history(60) }), follow("next", fields)]));
    expect(model.requests.map(isSummarizer).slice(-3)).toEqual([true, false, false]);
    expect(factsIn(textOf(last()))).toBe(60);
  });

  test("for a fallback whose window is smaller", async () => {
    model.play((request) => (request.protocol === "anthropic" ? { status: 503 } : withWindow(2_000)(request)));
    const step = { messages: () => history(10), compact: true, fallback: [GPT], retry: { maxAttempts: 1 } };
    expect(outputOf(await ask(step, windows({ [GPT]: 2_000 }))).text).toBe("Noted.");
    expect(model.requests.slice(1).every((request) => sizeOf(request) < 2_000)).toBe(true);
    expect(factsIn(textOf(last()))).toBe(10);
  });
});

describe("what the summariser's window does not hold", () => {
  const compact = { atTokens: 5_000, adapter: GPT };
  const oneLong = [
    {
      role: "user" as const,
      content: history(40)
        .map(({ content }) => `${content} 🎉`)
        .join(" "),
    },
  ];

  test.each([
    ["many turns", history(40)],
    ["one message", [...oneLong, { role: "assistant" as const, content: "Noted." }]],
  ])("is summarised in parts, each with the summary before it: %s", async (_, messages) => {
    model.play((request) => withWindow(request.protocol === "openai" ? 2_000 : 5_000)(request));
    const envelope = await ask({ messages: () => messages, compact }, windows({ [GPT]: 2_000 }));
    expect(envelope.steps[0]).toMatchObject({ status: "succeeded", adapter: CLAUDE });
    expect(summaries().length).toBeGreaterThan(4);
    expect(summaries().every((request) => request.protocol === "openai" && sizeOf(request) < 2_000)).toBe(true);
    expect(factsIn(textOf(last()))).toBe(40);
    const read = summaries().map(({ prompt }) => /<conversation>\n(.*)<\/conversation>/s.exec(prompt)?.[1]);
    expect(read.join("")).toContain(messages[0]?.content);
  });

  test("is found out by its refusals, if that window is not known", async () => {
    const unnamed = () => ({ status: 400, text: "context_length_exceeded" });
    model.play((request) => withWindow(isSummarizer(request) ? 2_000 : 5_000, undefined, unnamed)(request));
    outputOf(await ask({ messages: () => history(40), compact: { ...compact, adapter: LOCAL } }));
    expect(factsIn(textOf(last()))).toBe(40);
  });
});

describe("an overflow", () => {
  test.each([
    ["an error that names no window", CLAUDE, { status: 400, text: "input is too long for requested model" }],
    ["a gateway's 413", GPT, { status: 413, text: "Request Entity Too Large" }],
    ["Claude's stop reason", CLAUDE, { text: "Half an ans", stop: "model_context_window_exceeded" }],
    ["a reply far short of its limit", LOCAL, { text: "Half an ans", stop: "max_tokens" }],
  ])("that is told by %s is followed by a summary, and a whole reply", async (_, adapter, refusal) => {
    model.play(withWindow(2_000, undefined, () => refusal as any));
    const step = { adapter, messages: () => history(10), compact: true, retry: { maxAttempts: 1 } };
    expect(outputOf(await ask(step)).text).toBe("Noted.");
    expect(factsIn(textOf(last()))).toBe(10);
    expect(textOf(last())).not.toContain("Half");
  });

  test("that no summary cures ends with the provider's error", async () => {
    model.play((request) => (isSummarizer(request) ? summaryOf(request) : { status: 400, text: "prompt is too long" }));
    const { error } = await ask({ messages: () => history(100), compact: true });
    expect(error).toMatchObject({ code: "model_failed", data: { reason: "context_overflow" } });
    expect(model.requests.length).toBeLessThan(20);
  });

  test("of a first prompt is not sent twice", async () => {
    model.play(withWindow(2_000, undefined, () => ({ status: 400, text: "prompt is too long" })));
    const { error } = await ask({ prompt: filler(3_000), compact: true });
    expect([error.data?.reason, model.requests.length]).toEqual(["context_overflow", 1]);
  });
});

describe("a summary", () => {
  const cutOff = { text: "Known: FACT-0 FA", usage: { output: 1e6 } };

  test.each([
    ["is cut off", cutOff, "output_truncated", 2],
    ["is empty", " ", "agent_stopped", 2],
    ["is only reasoning", "<think>So.</think>", "agent_stopped", 2],
    ["breaks off", { text: "Known: FA", breaks: "close" }, "model_unavailable", 2],
    ["is refused", { text: "No.", stop: "refusal" }, "agent_stopped", 1],
  ])("that %s fails the turn, and is in no later request", async (_, summary, code, attempts) => {
    model.play((request) => (isSummarizer(request) ? (summary as any) : "Noted."));
    const failing = { ...tenTurns, retry: { maxAttempts: 2, initialMs: 1 }, catch: { codes: [code], steps: [] } };
    outputOf(await runSteps([agent(failing), follow("next")]));
    expect(summaries()).toHaveLength(attempts);
    expect(textOf(last())).toBe([...history(10).map(({ content }) => content), "Go.next"].join("\n"));
  });

  test("that was cut off is asked for again, shorter and with a higher limit, and both calls are counted", async () => {
    model.play((request) => (request.index === 0 ? cutOff : withWindow(1e6)(request)));
    const { metadata } = await ask(tenTurns);
    const [first, second] = summaries().map((each) => [
      Number(/(\d+) words/.exec(each.prompt)?.[1]),
      each.maxOutputTokens,
    ]);
    expect(second![0]).toBeLessThan(first![0]!);
    expect(second![1]).toBeGreaterThan(first![1]!);
    expect(metadata.cost_usd).toBeCloseTo(model.bill(CLAUDE_PRICE), 9);
  });

  test("that the cap cannot afford is not asked for", async () => {
    model.play(withWindow(1e6));
    expect((await ask(tenTurns, { maxTotalCostUsd: 0.005 })).status).toBe("budget_exceeded");
    expect(model.requests).toEqual([]);
  });

  test("is asked for without the step's tools, stop sequences and choice of tool", async () => {
    model.play(withWindow(1e6, () => ({ status: 400 })));
    await ask({ ...tenTurns, tools: [fetchPage], settings: { stopSequences: ["FACT"], toolChoice: "required" } });
    expect(Object.keys(summaries()[0]?.body as object).sort()).toEqual([
      "max_tokens",
      "messages",
      "model",
      "stream",
      "system",
    ]);
  });
});

describe("bad input", () => {
  test.each([
    ["nobody/model", "no_route", 'unknown adapter "nobody/model"'],
    ["claude-code", "invalid_workflow", 'the "compact.adapter" "claude-code" is not a model'],
    [LOCAL, "price_unknown", `"${LOCAL}" has no known price`],
  ])("a summariser %s fails the step before any spend", async (adapter, code, message) => {
    model.play(["Noted."]);
    const { error } = await ask({ compact: { adapter } }, { maxTotalCostUsd: 1 });
    expect([error.code, error.message, model.requests]).toEqual([code, expect.stringContaining(message), []]);
  });

  test.each([0, "8k", 1.5])("a window of %j is refused", (window) => {
    expect(() => checkConfig({ contextWindows: { [LOCAL]: window } }, "config")).toThrow(
      '"contextWindows" must be an object of context windows, by adapter',
    );
  });
});
