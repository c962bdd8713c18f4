import { describe, expect, test } from "vitest";
import { z } from "zod";
import { outputOf } from "../support/hosts.js";
import { agent, ask, CLAUDE, follow, GEMINI, GPT, LOCAL, runSteps, SONNET, useEndpoint } from "./endpoint.js";
import { calls, tools } from "./tools.js";

const model = await useEndpoint();
const double = { name: "math_double", input: { n: 1 } };
const bodies = (): any[] => model.requests.map(({ body }) => body);

describe("settings", () => {
  const sampling = { temperature: 0, topP: 0.5, topK: 7, seed: 42, stopSequences: ["END"] };

  test.each([
    [CLAUDE, { temperature: 0, top_k: 7, stop_sequences: ["END"] }],
    [GPT, { temperature: 0, top_p: 0.5 }],
    [GEMINI, { generationConfig: sampling }],
    [LOCAL, { temperature: 0, top_p: 0.5, seed: 42, stop: ["END"] }],
  ])("reach %s in every call of the step, and not in the next step's", async (adapter, body) => {
    model.play([{ toolCalls: [double] }, "Done.", "Bye."]);
    outputOf(await runSteps([agent({ adapter, tools, settings: sampling }), follow("next")]));
    expect(bodies().slice(0, 2)).toMatchObject([body, body]);
    expect(JSON.stringify(bodies()[2])).not.toContain("temperature");
  });

  test("may come from a selector, which may leave any out", async () => {
    model.play(["Done."]);
    const settings = (b: any) => ({ temperature: b.input, seed: undefined, providerOptions: { openai: undefined } });
    outputOf(await ask({ settings } as any, { input: 0.25 }));
    expect(bodies()[0].temperature).toBe(0.25);
  });

  test("give each adapter its own providerOptions, beside those that Perdure sets", async () => {
    model.play([{ status: 529 }, "{}"]);
    const providerOptions = { anthropic: { metadata: { userId: "u1" } }, openai: { user: "u2" } };
    const outputSchema = z.object({ note: z.string().optional() });
    outputOf(await ask({ fallback: [GPT], retry: { maxAttempts: 1 }, outputSchema, settings: { providerOptions } }));
    expect(bodies()).toMatchObject([
      { metadata: { user_id: "u1" } },
      { user: "u2", store: false, text: { format: { strict: false } } },
    ]);
  });

  test("that a model does not take are logged, once", async () => {
    model.play([{ toolCalls: [double] }, "Done."]);
    const { logs } = await ask({ adapter: SONNET, tools, settings: { temperature: 0 } });
    expect(logs.filter(({ level }) => level === "warn").map(({ message }) => message)).toEqual([
      expect.stringContaining("temperature is not supported by claude-sonnet-5-5"),
    ]);
  });

  test("that a fallback does not take are logged with its name, though it takes over late", async () => {
    model.play([{ toolCalls: [double] }, { status: 529 }, "Done."]);
    const { logs } = await ask({
      fallback: [GPT],
      retry: { maxAttempts: 1 },
      tools,
      settings: { stopSequences: ["END"] },
    });
    expect(logs.map(({ message }) => message)).toContain(`"${GPT}": stopSequences is not supported`);
  });

  test("with thinking, a reply that was cut off is generated again, since Claude then takes no prefill", async () => {
    model.play([{ text: "Half", stop: "max_tokens" }, "Whole."]);
    const providerOptions = { anthropic: { thinking: { type: "enabled", budgetTokens: 2_000 } } };
    expect(outputOf(await ask({ settings: { providerOptions } })).text).toBe("Whole.");
  });

  test("count in the cache's key, whatever their order", async () => {
    const entries = new Map();
    const cache = {
      get: async (key: string) => entries.get(key),
      set: async (key: string, entry: object) => entries.set(key, entry),
    };
    model.play(({ index }) => `r${index}`);
    const texts = [];
    for (const settings of [undefined, {}, { seed: 1, topK: 2 }, { topK: 2, seed: 1 }, { seed: 2, topK: 2 }]) {
      texts.push(outputOf(await ask({ settings, cacheable: true }, { cache, cacheKey: "k" })).text);
    }
    expect(texts).toEqual(["r0", "r0", "r1", "r1", "r2"]);
  });

  const mistakes: [object, string][] = [
    [{ temprature: 1 }, 'unknown field "settings.temprature". Fields: temperature, topP, topK, seed, stopSequences,'],
    [{ topP: 2 }, '"settings.topP" must be a number from 0 to 1, but is the number 2'],
    [{ stopSequences: "END" }, '"settings.stopSequences" must be an array'],
    [{ toolChoice: "any" }, '"settings.toolChoice" must be "auto", "none", "required" or { type: "tool", toolName }'],
    [{ toolChoice: { type: "tool" } }, '"settings.toolChoice.toolName" is missing'],
    [{ providerOptions: { effort: "low" } }, '"settings.providerOptions.effort" must be an object of one provider'],
  ];

  test.each(mistakes)("%j is refused with the definition, or as the step starts", async (settings, message) => {
    model.play([]);
    expect((await ask({ settings })).error).toMatchObject({
      code: "invalid_workflow",
      message: expect.stringContaining(message),
    });
    expect((await ask({ settings: () => settings })).error).toMatchObject({
      code: "input_invalid",
      message: expect.stringContaining(message),
    });
    expect(model.requests).toEqual([]);
  });

  test.each([
    [{ settings: () => "hot" }, '"settings" must give an object'],
    [{ settings: { providerOptions: { openai: { at: new Date(0) } } } }, "must hold only plain JSON"],
    [{ settings: { toolChoice: "required" } }, 'asks for a call, but the step has no "tools"'],
    [{ tools, settings: { toolChoice: { type: "tool", toolName: "triple" } } }, 'names "triple". Tools: math.double,'],
    [{ settings: { providerOptions: { anthropic: { effort: "huge" } } } }, "effort"],
    [{ adapter: "claude-code", settings: { seed: 1 } }, '"settings" need a model'],
  ])("a step that cannot have its settings fails before any call: %#", async (fields: any, message) => {
    model.play([]);
    expect((await ask(fields)).error?.message).toContain(message);
    expect(model.requests).toEqual([]);
  });
});

describe("toolChoice", () => {
  const named = { type: "tool", toolName: "math.double" } as const;

  test("when forced, holds until the first call, and not for the answer or a re-prompt", async () => {
    model.play([{ text: "Let me", stop: "max_tokens" }, { toolCalls: [double] }, "Two.", "{}"]);
    outputOf(await ask({ tools, outputSchema: z.object({}), settings: { toolChoice: named } }));
    const forced = { type: "tool", name: "math_double" };
    expect(bodies().map((body) => body.tool_choice)).toEqual([forced, forced, undefined, undefined]);
    expect(model.requests[1]?.messages).toHaveLength(1);
  });

  test('"none" holds throughout, with the tools still described', async () => {
    model.play(["No.", "{}"]);
    outputOf(await ask({ adapter: GPT, tools, outputSchema: z.object({}), settings: { toolChoice: "none" } }));
    expect(bodies().map((body) => [body.tool_choice, body.tools.length])).toEqual(
      Array(2).fill(["none", tools.length]),
    );
  });

  test.each([
    [SONNET, {}],
    [CLAUDE, { thinking: { type: "enabled", budgetTokens: 2_000 } }],
  ])("is put to %s with %j as an instruction, and its thinking then causes no 400", async (adapter, anthropic) => {
    model.play([{ reasoning: "Hm.", toolCalls: [double] }, "Two."]);
    outputOf(await ask({ adapter, tools, settings: { toolChoice: named, providerOptions: { anthropic } } }));
    expect(model.requests.map(({ system, tools }) => [system, tools.length])).toEqual([
      ['You must call the tool "math_double" in this reply.', 1],
      ["", tools.length],
    ]);
  });

  test.each([
    ["required", "I guess.", "called no tool"],
    [named, { toolCalls: [{ name: "text_shout", input: { input: "a" } }] }, 'did not call "math_double"'],
    ["none", { toolCalls: [double] }, "called a tool"],
  ] as const)("%j fails the step if the reply ignores it, and no tool runs", async (toolChoice, reply, message) => {
    calls.length = 0;
    model.play([reply as any]);
    const { error } = await ask({ adapter: LOCAL, tools, settings: { toolChoice } });
    expect(error).toMatchObject({ code: "agent_stopped", message: expect.stringContaining(message) });
    expect(calls).toEqual([]);
  });
});

describe("Anthropic's prompt cache", () => {
  const markers = () => bodies().map((body) => JSON.stringify(body).split('"cache_control"').length - 1);
  const long = "All work and no play. ".repeat(1_000);
  const group = (id: string, step: object) => ({ kind: "group", id, steps: [step] });

  test.each([
    ["a lone question", [agent({ system: "Hi." })], [0]],
    ["a lone question with promptCache: true", [agent({ system: "Hi.", promptCache: true })], [2]],
    ["a step with tools", [agent({ tools })], [1]],
    ["a step that a later one continues", [group("g", agent()), group("h", follow("next"))], [1, 2]],
    [
      "steps with promptCache: false",
      [agent({ tools, promptCache: false }), follow("next", { promptCache: false })],
      [0, 0],
    ],
    ["another provider", [agent({ adapter: LOCAL, tools, promptCache: true })], [0]],
    [
      "a step with a marker of its own",
      [
        agent({
          tools,
          system: "Hi.",
          settings: { providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } } },
        }),
      ],
      [1],
    ],
  ])("the markers of %s", async (_, steps, expected) => {
    model.play(() => "Hm.");
    outputOf(await runSteps(steps));
    expect(markers()).toEqual(expected);
  });

  test.each([CLAUDE, SONNET])(
    "a forced call of %s writes nothing that the next request cannot read",
    async (adapter) => {
      model.play([{ toolCalls: [double] }, "Done."]);
      outputOf(await ask({ adapter, prompt: long, tools, settings: { toolChoice: "required" } }));
      expect(model.requests.map(({ usage }) => [usage?.cacheRead, usage?.cacheWrite !== undefined])).toEqual([
        [0, false],
        [0, true],
      ]);
    },
  );

  test("a round of more calls than a marker looks back over still reads the round before it", async () => {
    model.play([{ toolCalls: Array(15).fill(double) }, "Done."]);
    outputOf(await ask({ prompt: `Wide. ${long}`, tools }));
    expect(model.requests[1]?.usage?.cacheRead).toBeGreaterThan(long.length / 4);
  });

  test("the items that fork a session read it, though nothing showed that they would", async () => {
    model.play(() => "Hm.");
    const body = (item: unknown) => follow("fork", { prompt: `${item}` });
    outputOf(
      await runSteps([agent({ prompt: `Forks. ${long}` }), { kind: "map", id: "each", over: () => [1, 2, 3], body }]),
    );
    expect(model.requests.map(({ usage }) => (usage?.cacheRead ?? 0) > long.length / 4)).toEqual([
      false,
      false,
      true,
      true,
    ]);
  });
});
