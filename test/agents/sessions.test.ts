import { describe, expect, test } from "vitest";
import { z } from "zod";
import { result } from "../results/replies.js";
import { outputOf } from "../support/hosts.js";
import { agent, CLAUDE, follow, GEMINI_3, GPT_6, LOCAL, lines, runSteps, SONNET, useEndpoint } from "./endpoint.js";
import { calls, tools } from "./tools.js";

const model = await useEndpoint();
const double = (n: number) => ({ name: "math_double", input: { n } });
const caught = { catch: { steps: [{ kind: "transform", id: "note", compute: () => "failed" }] } };
const failing = (fields = {}) => ({ ...agent({ tools, retry: { maxAttempts: 1 }, ...fields }), ...caught });
const lastLines = () => lines(model.requests.at(-1));

describe("a turn that fails", () => {
  test.each([SONNET, GPT_6, GEMINI_3, LOCAL])(
    "leaves %s its prompt, its text, its call and the result",
    async (adapter) => {
      model.play([{ reasoning: "Hm.", text: "At once.", toolCalls: [double(2)] }, { status: 529 }, "Done."]);
      outputOf(await runSteps([failing({ adapter, system: "Be brief." }), follow("next")]));
      const last = model.requests.at(-1);
      expect(last?.system).toBe("Be brief.");
      expect(last?.messages.flatMap(({ toolCalls }) => toolCalls)).toEqual(["math_double"]);
      expect(last?.messages.map(({ text }) => text).filter(Boolean)).toEqual([
        "Go.",
        "At once.",
        expect.stringContaining("4"),
        "next",
      ]);
    },
  );

  test("in its first call leaves its prompt and its system prompt, and the roles still alternate", async () => {
    model.play([{ status: 503 }, "Done."]);
    outputOf(await runSteps([failing({ adapter: LOCAL, system: "Be brief." }), follow("next")]));
    expect(model.requests[1]?.body).toMatchObject({
      messages: [{ content: "Be brief." }, { role: "user", content: [{ text: "Go." }, { text: "next" }] }],
    });
  });

  test("leaves the text of a stream that broke, joined to the part that it continued", async () => {
    model.play([{ text: "One, two", stop: "max_tokens" }, { text: ", thr", breaks: "close" }, "Done."]);
    outputOf(await runSteps([failing(), follow("next")]));
    expect(lastLines()).toEqual(["user: Go.", "assistant: One, two, thr", "user: next"]);
  });

  test("leaves nothing of a broken stream if another attempt succeeds", async () => {
    model.play([{ text: "Wro", breaks: "close" }, { toolCalls: [double(1)] }, { status: 400 }, "Done."]);
    outputOf(await runSteps([failing({ retry: { initialMs: 1 } }), follow("next")]));
    expect(lastLines()).toEqual(["user: Go.", "assistant: ", 'tool: {"n":2}', "user: next"]);
  });

  test("answers the calls that it did not make, and no later turn makes them", async () => {
    calls.length = 0;
    model.play([{ toolCalls: [double(1), double(2)] }, "Done."]);
    outputOf(await runSteps([failing({ maxContinuations: 0 }), follow("next", { tools })]));
    const notMade = expect.stringMatching(/^tool: not_called/);
    expect(lastLines()).toEqual(["user: Go.", "assistant: ", notMade, notMade, "user: next"]);
    expect(calls).toEqual([]);
  });

  test("leaves each reply that failed its schema", async () => {
    model.play(["No.", "Still no.", "Done."]);
    outputOf(await runSteps([failing({ outputSchema: z.object({}), maxRetries: 1 }), follow("next")]));
    expect(lastLines()?.filter((line) => line.startsWith("assistant"))).toEqual([
      "assistant: No.",
      "assistant: Still no.",
    ]);
  });

  test("is kept once, however many turns fail after it, in the session that it continued", async () => {
    model.play(["Hello.", { toolCalls: [double(1)] }, { status: 529 }, { status: 529 }, "Done.", "Bye."]);
    const steps = [
      agent(),
      failing({ id: "b", sessionRef: "ask", prompt: "b" }),
      failing({ id: "c", sessionRef: "ask", prompt: "c" }),
      follow("d"),
      follow("e"),
    ];
    outputOf(await runSteps(steps));
    expect(
      model.requests
        .at(-1)
        ?.messages.map(({ text }) => text)
        .join(""),
    ).toBe('Go.Hello.b{"n":2}cdDone.e');
  });

  test("with another model leaves the session with the one that it had", async () => {
    model.play(["Hello.", { status: 503 }, "Done."]);
    outputOf(await runSteps([agent(), failing({ id: "b", sessionRef: "ask", adapter: LOCAL }), follow("next")]));
    expect(model.requests.at(-1)?.protocol).toBe("anthropic");
  });

  test("is seen by its catch, whose own turn is seen by the steps after it", async () => {
    model.play([{ toolCalls: [double(1)] }, { status: 400 }, "Sorry.", "Bye."]);
    outputOf(await runSteps([{ ...agent({ tools }), catch: { steps: [follow("apologise")] } }, follow("next")]));
    expect(lastLines()?.slice(2)).toEqual(['tool: {"n":2}', "user: apologise", "assistant: Sorry.", "user: next"]);
  });

  test("with its parallel says that a call under way may have taken effect", async () => {
    model.play([{ toolCalls: [double(1), { name: "pay_refund", input: { cents: 1 } }, double(2)] }, "Done."]);
    let reject: (decision: object) => void;
    const rejected = new Promise((resolve) => {
      reject = resolve;
    });
    const approve = ({ step }: { step: string }) => {
      if (step.endsWith("trouble")) return rejected;
      reject({ approved: false });
      return new Promise(() => {});
    };
    const trouble = { kind: "approval", id: "trouble", prompt: "Go on?" };
    const branches = [
      { id: "one", steps: [agent({ tools })] },
      { id: "two", steps: [trouble] },
    ];
    outputOf(await runSteps([{ kind: "parallel", id: "both", branches, ...caught }, follow("next")], { approve }));
    expect(lastLines()?.slice(2, 5)).toEqual([
      'tool: {"n":2}',
      expect.stringMatching(/^tool: outcome_unknown/),
      expect.stringMatching(/^tool: not_called/),
    ]);
  });

  const overflow = { status: 400, text: "prompt is too long: 250000 tokens > 200000 maximum" };

  test("for a prompt that is too long does not leave that to fail the next", async () => {
    model.play(["Hello.", overflow, "Done."]);
    outputOf(
      await runSteps([agent(), failing({ id: "huge", sessionRef: "ask", prompt: "War and Peace" }), follow("next")]),
    );
    expect(lastLines()).toEqual(["user: Go.", "assistant: Hello.", "user: next"]);
  });

  test("for a result that is too long leaves a notice for it, and the short results of its round", async () => {
    model.play([{ toolCalls: [{ name: "text_large", input: { n: 1 } }, double(1)] }, overflow, "Done."]);
    outputOf(await runSteps([failing(), follow("next")]));
    expect(lastLines()?.[2]?.slice(0, 100)).toBe("tool: The call succeeded, but its result was too long for you.");
    expect(lastLines()?.[3]).toBe('tool: {"n":2}');
  });

  test("for a file that the model cannot take leaves the prompt without it", async () => {
    model.play([{ status: 400, text: "Could not process image" }, "Done."]);
    const files = () => [{ mediaType: "image/png", data: "iVBORw0KGgo=" }];
    outputOf(await runSteps([failing({ files }), follow("next")]));
    expect(model.requests[1]?.messages).toMatchObject([{ text: "Go.next", files: [] }]);
  });

  test("after a result gives Mistral a reply before the next prompt", async () => {
    model.play([{ toolCalls: [double(1)] }, { status: 503 }, "Done."]);
    outputOf(await runSteps([failing({ adapter: "openai-compatible/mistral-small" }), follow("next")]));
    expect(model.requests.at(-1)?.messages.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
    ]);
  });

  test("stays when a step with a checked result rewinds the transcript", async () => {
    model.play([{ toolCalls: [double(1)] }, { status: 529 }, result(), "Done."]);
    outputOf(await runSteps([failing(), follow("report", { result: true }), follow("next")]));
    expect(lastLines()?.slice(0, 3)).toEqual(["user: Go.", "assistant: ", 'tool: {"n":2}']);
  });

  test("counts in the cache's key of the step that continues it", async () => {
    const entries = new Map();
    const cache = {
      get: async (key: string) => entries.get(key),
      set: async (key: string, entry: object) => entries.set(key, entry),
    };
    const textAfter = async (prompt: string) => {
      model.play([{ status: 529 }, `After ${prompt}`]);
      const steps = [failing({ adapter: CLAUDE, prompt }), follow("next", { cacheable: true })];
      return outputOf(await runSteps(steps, { cache, cacheKey: "k" })).text;
    };
    expect([await textAfter("a"), await textAfter("b")]).toEqual(["After a", "After b"]);
  });
});

describe("a step that continues its own session", () => {
  const loop = (id: string, ...body: object[]) => ({ kind: "loop", id, while: () => true, maxIterations: 2, body });
  const own = agent({ sessionRef: "ask" });

  test.each([
    ["in a group", loop("outer", loop("inner", { kind: "group", id: "g", steps: [own] })), [1, 3, 1, 3]],
    [
      "in a parallel",
      loop("outer", loop("inner", { kind: "parallel", id: "p", branches: [{ id: "b", steps: [own] }] })),
      [1, 3, 1, 3],
    ],
    ["three loops deep", loop("a", loop("b", loop("c", own))), [1, 3, 1, 3, 1, 3, 1, 3]],
    ["with a step after its loop", loop("outer", loop("inner", own), follow("sum")), [1, 3, 5, 1, 3, 5]],
    [
      "and not when an inner loop of others begins",
      loop("outer", own, loop("inner", follow("more"))),
      [1, 3, 5, 7, 9, 11],
    ],
  ])("starts afresh whenever its loop does, %s", async (_, outer, lengths) => {
    model.play(() => "Hm.");
    outputOf(await runSteps([outer]));
    expect(model.requests.map(({ messages }) => messages.length)).toEqual(lengths);
  });
});
