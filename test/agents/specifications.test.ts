import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { defineTool } from "perdure";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { outputOf } from "../support/hosts.js";
import { programPath } from "../support/programs.js";
import { agent, ask, lines, runSteps, useEndpoint } from "./endpoint.js";
import { tools } from "./tools.js";

const model = await useEndpoint();
const apiKey = "a-key-from-a-vault";
const PNG = "iVBORw0KGgo=";
const image = { mediaType: "image/png", base64: PNG };

const makers = {
  anthropic: ["createAnthropic", "claude-sonnet-4-5"],
  openai: ["createOpenAI", "gpt-5"],
  "openai-compatible": ["createOpenAICompatible", "llama"],
} as const;

/** Returns the arguments of a run whose adapter "mine" is a model of a real package of that version. */
async function configured(version: "v2" | "v4", name: keyof typeof makers) {
  const file = createRequire(join(programPath(`ai-sdk-${version}`), "x")).resolve(`@ai-sdk/${name}`);
  const [create, modelId] = makers[name];
  const settings = { name: "mine", baseURL: `${model.url}/v1`, apiKey, includeUsage: true };
  const provider = (await import(pathToFileURL(file).href))[create]({
    ...settings,
    ...(name !== "openai-compatible" && { name: undefined }),
  });
  const mine = provider(modelId);
  expect(mine.specificationVersion).toBe(version);
  return { config: { adapters: { mine } } };
}

const adapter = "mine";

for (const [version, name] of [
  ["v2", "anthropic"],
  ["v2", "openai-compatible"],
  ["v4", "anthropic"],
  ["v4", "openai"],
  ["v4", "openai-compatible"],
] as const) {
  describe(`a model of ${version}, from @ai-sdk/${name}`, { tags: [`ai-sdk-${version}`] }, () => {
    test("is sent an attached image, and an image from a tool", async () => {
      const camera = defineTool({
        id: "camera",
        description: "Takes a picture.",
        inputSchema: z.object({}),
        execute: ({ attach }) => attach({ mediaType: "image/png", data: PNG }),
      });
      model.play([{ toolCalls: [{ name: "camera", input: {} }] }, "Two cats."]);
      const files = () => [{ mediaType: "image/png", data: PNG }];
      expect(outputOf(await ask({ adapter, files, tools: [camera] }, await configured(version, name))).text).toBe(
        "Two cats.",
      );
      expect(model.requests[1]?.messages.flatMap((message) => message.files)).toEqual([image, image]);
    });

    test("goes through a tool round with its reasoning, and counts cached input as input", async () => {
      const usage = { input: 100, output: 20, cacheRead: 30, cacheWrite: name === "anthropic" ? 40 : 0 };
      model.play([
        { reasoning: "I will double it.", toolCalls: [{ name: "math_double", input: { n: 2 } }], usage },
        { text: '{"n":4}', usage },
      ]);
      const envelope = await ask(
        { adapter, tools, outputSchema: z.object({ n: z.number() }) },
        await configured(version, name),
      );
      expect(outputOf(envelope).output).toEqual({ n: 4 });
      expect(lines(model.requests[1])?.at(-1)).toBe('tool: {"n":4}');
      expect(envelope.metadata.usage).toEqual({
        input_tokens: 200,
        output_tokens: 40,
        cache_read_tokens: 60,
        ...(name === "anthropic" && { cache_write_tokens: 80 }),
      });
    });

    test("never passes off a reply that was cut off, broke off or was filtered as whole", async () => {
      const args = await configured(version, name);
      const cut = { toolCalls: [{ name: "math_double", arguments: '{"n": 1' }], stop: "max_tokens" };
      model.play([cut, { text: "Hal", breaks: "close" }, "Whole.", { text: "Some", stop: "content_filter" }]);
      expect(outputOf(await ask({ adapter, tools, maxOutputTokens: 100, promptCache: false }, args)).text).toBe(
        "Whole.",
      );
      expect((await ask({ adapter }, args)).error.code).toBe("agent_stopped");
    });

    test("has its errors read, and its key masked", async () => {
      model.play([{ status: 529 }, { status: 404, text: `no such model for ${apiKey}` }]);
      expect((await ask({ adapter }, await configured(version, name))).error).toMatchObject({
        message: expect.stringMatching(/for \[redacted\]$/),
        data: { reason: "model_not_found" },
      });
    });
  });
}

test("a model of v4 is sent back the content that only its provider understands", { tags: ["ai-sdk-v4"] }, async () => {
  const compaction = { type: "compaction", id: "cmp_1", encrypted_content: "all that came before" };
  const events = [
    { type: "response.output_item.done", output_index: 0, item: compaction },
    { type: "response.output_item.added", output_index: 1, item: { type: "message", id: "m" } },
    { type: "response.output_text.delta", output_index: 1, item_id: "m", delta: "Yes." },
    { type: "response.completed", response: { usage: { input_tokens: 1, output_tokens: 1 } } },
  ];
  model.play([{ events }, "Still."]);
  const steps = [agent({ adapter }), agent({ id: "again", adapter, sessionRef: "ask" })];
  outputOf(await runSteps(steps, await configured("v4", "openai")));
  expect(model.requests[1]?.body).toMatchObject({ input: expect.arrayContaining([compaction]) });
});

test.for(["v1", "v5", undefined])(
  "a model of the specification %s is refused by name, as a fallback too",
  async (version) => {
    const mine = { specificationVersion: version, provider: "acme.chat", modelId: "m", doStream() {} };
    model.play([]);
    const { error } = await ask({ fallback: [adapter] }, { config: { adapters: { mine } } });
    expect(error).toMatchObject({
      code: "no_route",
      message: expect.stringMatching(`"acme.chat".*${version}.*v2, v3, v4`),
    });
    expect(model.requests).toEqual([]);
  },
);
