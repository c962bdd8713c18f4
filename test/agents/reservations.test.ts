import { createAnthropic } from "@ai-sdk/anthropic";
import fc from "fast-check";
import { defineTool } from "perdure";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { until } from "../support/until.js";
import { agent, ask, CLAUDE, CLAUDE_PRICE, GEMINI_3, GPT_6, LOCAL, runSteps, SONNET, useEndpoint } from "./endpoint.js";

const model = await useEndpoint();

const PRICE = { input: 3, output: 15 };
const config = { prices: { [LOCAL]: PRICE } };

const PNG = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), Buffer.alloc(300_000)]);

const read = defineTool({
  id: "read",
  description: "Reads a page.",
  inputSchema: z.object({ bytes: z.number(), image: z.boolean().optional() }),
  outputSchema: z.string(),
  execute({ input, attach }) {
    if (input.image) attach({ mediaType: "image/png", data: PNG });
    return "a".repeat(input.bytes);
  },
});
const tools = [read];
const reads = (bytes: number, image?: boolean) => ({
  toolCalls: [{ name: "read", input: { bytes, ...(image && { image }) } }],
});

const PAGE = "a".repeat(500_000);

/** A model from the config, whose requests to count tokens are answered by `count`. */
function counting(count: () => Response) {
  const mine = createAnthropic({
    fetch: async (url, init) => (String(url).endsWith("/count_tokens") ? count() : fetch(url, init)),
  })("claude-sonnet-4-5");
  return { config: { adapters: { mine } }, maxTotalCostUsd: 1 };
}

describe("a provider's count of tokens", () => {
  test.each([CLAUDE, SONNET, GPT_6, GEMINI_3])("lets %s read 500 KB under a cap of twice the cost", async (adapter) => {
    const script = [reads(500_000), reads(100), "Done."];
    model.play(script);
    const cost = (await ask({ adapter, tools })).metadata.cost_usd as number;
    expect(model.counts).toEqual([]);

    model.play(script);
    const envelope = await ask({ adapter, tools }, { maxTotalCostUsd: 2 * cost });
    expect(envelope).toMatchObject({ status: "succeeded", metadata: { cost_usd: cost } });
    expect(model.counts[0]?.messages).toEqual(model.requests[1]?.messages);
    expect(model.requests[1]?.maxOutputTokens).toBe(8_192);
  });

  test("is not asked for by a call that fits without it", async () => {
    model.play(["Done."]);
    expect((await ask({ prompt: PAGE }, { maxTotalCostUsd: 5 })).status).toBe("succeeded");
    expect(model.counts).toEqual([]);
  });

  test("refuses a call that really is too large, and the error gives what it would have cost", async () => {
    model.play([]);
    const { error } = await ask({ prompt: PAGE }, { maxTotalCostUsd: 0.3 });
    expect(error.message).toMatch(/reservation \$0\.47\d+ > cap \$0\.3$/);
    expect(model.requests).toEqual([]);
  });

  test("lets large calls run side by side, and they still stop at the cap", async () => {
    model.play(async () => {
      await until(() => model.requests.length >= 3);
      return "Done.";
    });
    const body = () => agent({ prompt: PAGE, maxOutputTokens: 100 });
    const each = { kind: "map", id: "each", over: () => Array.from({ length: 16 }, () => 0), parallelism: 16, body };
    expect((await runSteps([each], { maxTotalCostUsd: 3 })).status).toBe("budget_exceeded");
    expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(3);
    expect(model.bill(CLAUDE_PRICE)).toBeGreaterThan(2.5);
  });

  test.each([
    ["is not offered", () => new Response("", { status: 404 })],
    ["is no number", () => Response.json({})],
    ["is too low to be true", () => Response.json({ input_tokens: 1_000 })],
    ["always fails", () => new Response("", { status: 500 })],
  ])("that %s leaves the bound by bytes", async (_, count) => {
    model.play([]);
    const { status, error } = await ask({ adapter: "mine", prompt: PAGE }, counting(count));
    expect([status, error.message]).toEqual(["budget_exceeded", expect.stringContaining("reservation $3.75")]);
  });

  test("stands for the allowance for a PDF's pages, unless it has left them out", async () => {
    model.play(["Done."]);
    const files = () => [{ mediaType: "application/pdf", data: Buffer.from("<</Type/Page>>".repeat(100)) }];
    const statusAt = async (input_tokens: number) =>
      (
        await ask(
          { adapter: "mine", files },
          counting(() => Response.json({ input_tokens })),
        )
      ).status;
    expect(await statusAt(10)).toBe("budget_exceeded");
    expect(await statusAt(150_000)).toBe("succeeded");
  });

  test("that meets a rate limit is asked for again", async () => {
    model.play(["Done."]);
    const answers = [new Response("", { status: 429 }), Response.json({ input_tokens: 125_000 })];
    const envelope = await ask(
      { adapter: "mine", prompt: PAGE },
      counting(() => answers.shift() as Response),
    );
    expect(envelope.status).toBe("succeeded");
  });
});

describe("the last reply's reported input", () => {
  /** The last call sends 200 KB, which is $0.60 by its bytes. The run costs $0.45. */
  const script = [...Array.from({ length: 5 }, () => reads(40_000)), "Done."];

  test("stands for what is unchanged, with a provider that cannot count", async () => {
    model.play(script);
    const envelope = await ask({ adapter: LOCAL, tools, maxOutputTokens: 100 }, { config, maxTotalCostUsd: 0.56 });
    expect(envelope.status).toBe("succeeded");
  });

  test("holds in a later step that has another system prompt and other tools", async () => {
    model.play([...script, "Again."]);
    const first = agent({ id: "first", adapter: LOCAL, tools });
    const second = agent({ id: "second", adapter: undefined, sessionRef: "first", system: "Be brief." });
    expect((await runSteps([first, second], { config, maxTotalCostUsd: 0.65 })).status).toBe("succeeded");
  });

  test("is not believed if it is too low to be true", async () => {
    model.play(
      script.map((reply) => ({ ...Object(reply === "Done." ? { text: reply } : reply), usage: { input: 5 } })),
    );
    const envelope = await ask({ adapter: LOCAL, tools, maxOutputTokens: 100 }, { config, maxTotalCostUsd: 0.56 });
    expect(envelope.status).toBe("budget_exceeded");
  });

  test.each([
    ["another model, whose tokens may be smaller", { adapter: "openai-compatible/other" }],
    [
      "other provider options, which may keep more of the transcript",
      { settings: { providerOptions: { any: { x: 1 } } } },
    ],
  ])("is not used with %s", async (_, change) => {
    model.play([...script, "Again."]);
    const first = agent({ id: "first", adapter: LOCAL, tools });
    const second = agent({ id: "second", adapter: undefined, sessionRef: "first", ...change });
    const prices = { [LOCAL]: PRICE, "openai-compatible/other": PRICE };
    const { error } = await runSteps([first, second], { config: { prices }, maxTotalCostUsd: 0.65 });
    expect(error).toMatchObject({ code: "budget_exceeded", data: { step: "second" } });
  });

  test("never lets a run pass its cap, however dense the new text and long the hidden reasoning", async () => {
    const round = fc.record({
      bytes: fc.nat(30_000),
      bytesInAToken: fc.integer({ min: 1, max: 6 }),
      thought: fc.nat(4_000),
    });
    const property = fc.asyncProperty(
      fc.array(round, { minLength: 2, maxLength: 8 }),
      fc.nat(40),
      async (rounds, cents) => {
        // This provider bills all that it was sent before, and each reply's reasoning in full, though it shows a summary.
        let input = 10;
        model.play(({ index, maxOutputTokens = 0 }) => {
          const { bytes, bytesInAToken, thought } = rounds[index] ?? {};
          if (bytes === undefined) return { text: "Done.", usage: { input } };
          const usage = { input, output: Math.min(thought! + 10, maxOutputTokens) };
          input += usage.output + Math.ceil(bytes / bytesInAToken!);
          return { ...reads(bytes), reasoning: "In short.", usage };
        });
        const { status } = await ask({ adapter: LOCAL, tools }, { config, maxTotalCostUsd: cents / 100 });
        expect(["succeeded", "budget_exceeded"]).toContain(status);
        expect(model.bill(PRICE)).toBeLessThanOrEqual(cents / 100);
      },
    );
    // The example is a cap that the second call would pass only by the reasoning that it sends back.
    const thinker = { bytes: 0, bytesInAToken: 1, thought: 4_000 };
    await fc.assert(property, { seed: 12, numRuns: 25, examples: [[[thinker, thinker], 9]] });
  });
});

test("a tool's image counts as an image, and not by its bytes", async () => {
  model.play([reads(1, true), "Seen."]);
  const envelope = await ask({ tools, maxOutputTokens: 100 }, { maxTotalCostUsd: 0.05 });
  expect(envelope.status).toBe("succeeded");
  expect(model.requests[1]?.messages.at(-1)?.files).toHaveLength(1);
  expect(model.counts).toEqual([]);
});

describe("settings that cost money", () => {
  const thinking = (fields: object) => ({
    providerOptions: { anthropic: { thinking: { type: "enabled", ...fields } } },
  });

  test.each([{ budgetTokens: 4_000 }, {}])("a thinking budget of %j counts in the reservation", async (budget) => {
    model.play(({ maxOutputTokens }) => ({ text: "Done.", usage: { output: maxOutputTokens } }));
    expect((await ask({ settings: thinking(budget) }, { maxTotalCostUsd: 0.1 })).status).toBe("succeeded");
    expect(model.bill(CLAUDE_PRICE)).toBeLessThanOrEqual(0.1);
    expect(model.bill(CLAUDE_PRICE)).toBeGreaterThan(0.099);
  });

  test("a call whose thinking budget does not fit is not sent, but a fallback's budget is no obstacle", async () => {
    model.play(["Done."]);
    const settings = thinking({ budgetTokens: 20_000 });
    expect((await ask({ settings }, { maxTotalCostUsd: 0.1 })).status).toBe("budget_exceeded");
    expect(model.requests).toEqual([]);
    expect((await ask({ adapter: GPT_6, settings }, { maxTotalCostUsd: 0.1 })).status).toBe("succeeded");
  });

  test.each([{ max_tokens: 20_000 }, { max_completion_tokens: 20_000 }, { reasoning: { max_tokens: 20_000 } }])(
    "the output that %j allows counts in the reservation",
    async (openaiCompatible) => {
      model.play(["Done."]);
      const step = { adapter: LOCAL, settings: { providerOptions: { openaiCompatible } } };
      expect((await ask(step, { config, maxTotalCostUsd: 0.29 })).status).toBe("budget_exceeded");
      expect(model.requests).toEqual([]);
      expect((await ask(step, { config, maxTotalCostUsd: 0.31 })).status).toBe("succeeded");
    },
  );

  test.each([
    [PRICE, {}, 0.375],
    [{ ...PRICE, cacheWrite: 3.5 }, {}, 0.35],
    [{ ...PRICE, cacheWrite: 3.5 }, { anthropic: { cacheControl: { type: "ephemeral", ttl: "1h" } } }, 0.6],
  ])("at a stated price of %j, a write to Claude's cache with %j costs %d", async (price, providerOptions, cost) => {
    model.play([{ text: "Done.", usage: { input: 100_000, cacheWrite: 100_000, output: 0 } }]);
    const { metadata } = await ask({ settings: { providerOptions } }, { config: { prices: { [CLAUDE]: price } } });
    expect(metadata.cost_usd).toBeCloseTo(cost, 9);
  });

  test.each([
    [SONNET, {}, 0.25],
    [SONNET, { anthropic: { cacheControl: { type: "ephemeral", ttl: "1h" } } }, 0.4],
    ["openai/gpt-4.1", {}, 0.2],
    ["openai/gpt-4.1", { openai: { serviceTier: "priority" } }, 0.35],
  ])("%s with %j costs %d dollars", async (adapter, providerOptions, cost) => {
    model.play([{ text: "Done.", usage: { input: 100_000, cacheWrite: 100_000, output: 0 } }]);
    expect((await ask({ adapter, settings: { providerOptions } })).metadata.cost_usd).toBeCloseTo(cost, 9);
  });

  test("a fallback whose options have no known price fails the step before any call", async () => {
    model.play([]);
    const settings = { providerOptions: { anthropic: { speed: "fast" } } };
    const { error } = await ask({ adapter: GPT_6, fallback: [SONNET], settings }, { maxTotalCostUsd: 1 });
    expect([error.code, model.requests]).toEqual(["price_unknown", []]);
  });

  test.each([
    [SONNET, { anthropic: { speed: "fast" } }],
    [GPT_6, { openai: { serviceTier: "ultrafast" } }],
    [GEMINI_3, { google: { serviceTier: "priority" } }],
  ])("%s with %j has no known price, and runs under a cap once one is stated", async (adapter, providerOptions) => {
    model.play(["Done."]);
    const step = { adapter, settings: { providerOptions } };
    const { error } = await ask(step, { maxTotalCostUsd: 1 });
    expect(error).toMatchObject({ code: "price_unknown", message: expect.stringContaining("providerOptions") });
    expect((await ask(step, { maxTotalCostUsd: 1, config: { prices: { [adapter]: PRICE } } })).status).toBe(
      "succeeded",
    );
  });
});
