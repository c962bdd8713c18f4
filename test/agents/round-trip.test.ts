import { describe, expect, test } from "vitest";
import { z } from "zod";
import { outputOf } from "../support/hosts.js";
import {
  ADAPTERS,
  agent,
  ask,
  CLAUDE,
  follow,
  GEMINI_3,
  GPT_6,
  LOCAL,
  lines,
  runSteps,
  SONNET,
  useEndpoint,
} from "./endpoint.js";
import { tools } from "./tools.js";

const model = await useEndpoint();
const double = (id?: string, n = 1) => ({ id, name: "math_double", input: { n } });
const bodyOf = (index: number): any => model.requests.at(index)?.body;
const blocksOf = (index: number, type: string): any[] =>
  bodyOf(index)
    .messages.flatMap(({ content }: any) => content)
    .filter((block: any) => block.type === type);

describe("Claude's thinking", () => {
  const thoughts = () => model.requests.map((_, index) => blocksOf(index, "thinking").map(({ thinking }) => thinking));
  const think = ({ index }: { index: number }) => ({ reasoning: `t${index}`, text: "{}" });

  test("goes back through tool rounds, re-prompts and steps that change nothing", async () => {
    const fields = { tools, outputSchema: z.object({}) };
    model.play((request) => ({ ...think(request), ...[{ toolCalls: [double()] }, { text: "No." }][request.index] }));
    outputOf(await runSteps([agent({ adapter: SONNET, system: "Be brief.", ...fields }), follow("more", fields)]));
    expect(thoughts()).toEqual([[], ["t0"], ["t0", "t1"], ["t0", "t1", "t2"]]);
  });

  test.each([
    ["schema", { outputSchema: z.object({}) }],
    ["tools", { tools }],
    ["system prompt", { system: "Be curt." }],
  ])("is left out when a step changes the %s, and what is thought after that is kept", async (_, change) => {
    model.play(think);
    outputOf(await runSteps([agent({ adapter: SONNET }), follow("changed", change), follow("same", change)]));
    expect(thoughts()).toEqual([[], [], ["t1"]]);
    expect(lines(model.requests[1])).toEqual(["user: Go.", "assistant: {}", "user: changed"]);
  });

  test("goes back again once the tools are as they were, but not from after a block that was left out", async () => {
    model.play(think);
    outputOf(await runSteps([agent({ adapter: SONNET }), follow("b", { tools }), follow("c"), follow("d", { tools })]));
    expect(thoughts()).toEqual([[], [], ["t0"], ["t1"]]);
  });

  test("goes back after a fallback has taken a round", async () => {
    model.play((request) =>
      request.index === 1 ? { status: 529 } : { ...think(request), toolCalls: request.index < 4 ? [double()] : [] },
    );
    outputOf(await ask({ adapter: SONNET, fallback: [GPT_6], tools, retry: { maxAttempts: 1 } }));
    expect(blocksOf(-1, "thinking").map(({ thinking }) => thinking)).toEqual(["t0", "t3"]);
  });

  test("is left out of a transcript that recorded no binding, as those of 0.1.0 did not", async () => {
    const entries = new Map<string, string>();
    const cache = {
      get: async (key: string) => JSON.parse(entries.get(key) ?? "null") ?? undefined,
      set: async (key: string, entry: object) =>
        entries.set(key, JSON.stringify(entry).replace(/"binding":/g, '"other":')),
    };
    const steps = [agent({ adapter: SONNET, cacheable: true }), follow("more")];
    model.play(think);
    for (const _ of ["stores", "hits"]) outputOf(await runSteps(steps, { cache, cacheKey: "k" }));
    expect(thoughts()).toEqual([[], ["t0"], []]);
  });

  test("is not sent back alone when the reply has paused", async () => {
    model.play([{ reasoning: "Hm.", text: " \n", stop: "pause" }, "Done."]);
    expect(outputOf(await ask({ adapter: SONNET })).text).toBe("Done.");
    expect(lines(model.requests[1])).toEqual(["user: Go."]);
  });

  test("is left out of a second attempt if the provider refuses it all the same", async () => {
    const refusal = { status: 400, text: "messages.1.content.0: Invalid `signature` in `thinking` block" };
    model.play((request) => (request.index === 1 ? refusal : think(request)));
    outputOf(await runSteps([agent({ adapter: SONNET }), follow("more")]));
    expect(thoughts()).toEqual([[], ["t0"], []]);
  });
});

test("OpenAI's reasoning is bound to nothing, and goes back in a step with other tools", async () => {
  model.play(() => ({ reasoning: "Hm.", text: "Yes." }));
  outputOf(await runSteps([agent({ adapter: GPT_6 }), follow("more", { tools })]));
  expect(bodyOf(1).input.filter(({ type }: any) => type === "reasoning")).toHaveLength(1);
});

test("OpenAI is asked for no fewer output tokens than it allows", async () => {
  model.play(["Yes."]);
  outputOf(await ask({ adapter: GPT_6, maxOutputTokens: 5 }));
  expect(model.requests[0]?.maxOutputTokens).toBe(16);
});

describe("Gemini's signatures", () => {
  const GATEWAY = "openai-compatible/google/gemini-3.8-flash";
  const callsOf = (index: number) => bodyOf(index).messages.flatMap((message: any) => message.tool_calls ?? []);

  test("go back through a gateway where they came from, and nowhere else", async () => {
    model.play([{ toolCalls: [double(), double()] }, "Done."]);
    outputOf(await ask({ adapter: GATEWAY, tools }));
    const [first, second] = callsOf(1);
    expect(first.extra_content.google.thought_signature).not.toMatch(/skip/);
    expect([first, second].map(Object.keys)).toEqual([
      ["id", "type", "function", "extra_content"],
      ["id", "type", "function"],
    ]);
  });

  test.each([GATEWAY, GEMINI_3])("are waived, as Google says to, for another model's call to %s", async (fallback) => {
    model.play([{ toolCalls: [double()] }, { status: 529 }, "Done."]);
    outputOf(await ask({ fallback: [fallback], tools, retry: { maxAttempts: 1 } }));
    expect(JSON.stringify(bodyOf(-1))).toContain("skip_thought_signature_validator");
  });
});

describe("call ids", () => {
  test("go back unchanged to the adapter that gave them", async () => {
    const id = `functions.math_double:${"0".repeat(70)}`;
    model.play([{ toolCalls: [double(id)] }, "Done."]);
    outputOf(await ask({ adapter: LOCAL, tools }));
    expect(bodyOf(1).messages.slice(1)).toMatchObject([{ tool_calls: [{ id }] }, { tool_call_id: id }]);
  });

  test("reach another adapter distinct, each with its own result, and the same in every request", async () => {
    const rounds = [[double("call_0", 1)], [double("call_0", 2), double("a.b", 3), double("a:b", 4)]];
    model.play(({ index, protocol }) => {
      if (protocol === "anthropic") return index === 3 ? { toolCalls: [double("toolu_1", 5)] } : "Done.";
      return index < 2 ? { toolCalls: rounds[index] } : { status: 503 };
    });
    outputOf(await ask({ adapter: LOCAL, fallback: [CLAUDE], tools, retry: { maxAttempts: 1 } }));
    const ids = ["call00001", "call00002", "call00003", "call00004"];
    expect(blocksOf(3, "tool_use").map(({ id }) => id)).toEqual(ids);
    expect(blocksOf(-1, "tool_result").map(({ tool_use_id, content }) => [tool_use_id, content])).toEqual(
      [...ids, "toolu_1"].map((id, index) => [id, `{"n":${2 * (index + 1)}}`]),
    );
  });
});

test.each(ADAPTERS)("%s is sent no blank block for a blank prompt or system prompt", async (adapter) => {
  model.play(() => "Hm.");
  const files = () => [{ mediaType: "image/png", data: "iVBORw0KGgo=" }];
  outputOf(await runSteps([agent({ adapter, prompt: " ", system: "\n" }), follow("image", { prompt: "", files })]));
  expect(model.requests[1]).toMatchObject({ system: "", messages: [{}, {}, { text: "", files: [{}] }] });
});
