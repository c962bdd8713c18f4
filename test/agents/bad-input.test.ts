import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { scriptedModel } from "perdure/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { jsonIn } from "../../dist/contracts/agents/reply-json.js";
import { outputOf } from "../support/hosts.js";
import { ADAPTERS, agent, ask, CLAUDE, GEMINI, GPT, LOCAL, lines, runSteps, useEndpoint } from "./endpoint.js";
import { tools } from "./tools.js";

const model = await useEndpoint();
const failure = (code: string, text: string | RegExp) => ({
  code,
  message: typeof text === "string" ? expect.stringContaining(text) : expect.stringMatching(text),
});
afterEach(() => void vi.unstubAllEnvs());

describe.each(ADAPTERS)("%s", (adapter) => {
  test.each([408, 429, 500, 529])("three attempts at a %i are three requests", async (status) => {
    model.play(() => ({ status, text: "busy" }));
    const { error } = await ask({ adapter });
    expect(error).toMatchObject({ ...failure("model_unavailable", `answered ${status}: busy`), data: { status } });
    expect(model.requests).toHaveLength(3);
  });

  test.each([400, 401, 404])("a %i is neither retried nor handed to a fallback", async (status) => {
    model.play(() => ({ status, text: "no" }));
    expect((await ask({ adapter, fallback: [CLAUDE] })).error.code).toBe("model_failed");
    expect(model.requests).toHaveLength(1);
  });

  test("a stream that always breaks ends after the policy's attempts", async () => {
    model.play(() => ({ text: "So", breaks: "close" }));
    expect((await ask({ adapter })).error).toMatchObject(failure("model_unavailable", "broke off"));
    expect(model.requests).toHaveLength(3);
  });

  test("a reply that fails the schema is re-prompted in the same session, with the field's error", async () => {
    model.play(["no idea", '{"n": "1"}', 'Sure.\n```json\n{"n": 1}\n```']);
    const envelope = await ask({ adapter, outputSchema: z.object({ n: z.number() }) });
    expect(outputOf(envelope)).toEqual({ sessionId: expect.any(String), output: { n: 1 } });
    expect(lines(model.requests[2])).toEqual([
      "user: Go.",
      "assistant: no idea",
      expect.stringContaining("it is not JSON"),
      'assistant: {"n": "1"}',
      expect.stringMatching(/output\.n: .*expected number/),
    ]);
    expect(JSON.stringify(model.requests[0]?.body)).toMatch(/json_schema|responseSchema/);
  });
});

test("calls that meet a 429 together wait as they are told, and not all equally long", async () => {
  const arrivals: number[] = [];
  const first = new Map<string, number>();
  model.play(({ prompt }) => {
    const before = first.get(prompt);
    first.set(prompt, Date.now());
    if (before === undefined) return { status: 429, headers: { "retry-after": "1" } };
    arrivals.push(Date.now() - before);
    return "Yes.";
  });
  const body = (_: unknown, i: number) => agent({ prompt: `${i}` });
  outputOf(await runSteps([{ kind: "map", id: "each", over: () => Array(20).fill(0), parallelism: 0, body }]));
  expect(Math.min(...arrivals)).toBeGreaterThanOrEqual(995);
  expect(new Set(arrivals).size).toBeGreaterThan(1);
});

test("an endpoint that is down costs nothing, and a fallback answers", async () => {
  const down = await scriptedModel();
  await down.close();
  vi.stubEnv("ANTHROPIC_BASE_URL", down.url);
  model.play([{ text: "Here.", usage: { input: 1_000, output: 0 } }]);
  const envelope = await ask({ fallback: [GPT] }, { maxTotalCostUsd: 1 });
  expect(envelope).toMatchObject({ status: "succeeded", metadata: { cost_usd: 0.0025 } });
});

test("a call that outlasts its timeout is not sent again", async () => {
  model.play(() => new Promise(() => {}));
  expect((await ask({ timeoutMs: 1_000, retry: { maxAttempts: 5 } })).error.code).toBe("timeout");
  expect(model.requests.length).toBeLessThanOrEqual(1);
});

test("malformed JSON fails with output_invalid once the re-prompts are spent", async () => {
  model.play(() => "{ not json");
  const { error } = await ask({ outputSchema: z.object({}), maxRetries: 1 });
  expect(error).toMatchObject({ code: "output_invalid", data: { reply: "{ not json" } });
  expect(model.requests).toHaveLength(2);
});

test("a refusal of the schema is recognised even where the message is masked", async () => {
  model.play([{ status: 400, text: "Unrecognized key: response_format" }, '{"n":1}']);
  expect(outputOf(await ask({ adapter: GPT, outputSchema: z.object({ n: z.number() }) })).output).toEqual({ n: 1 });
});

test("a schema that a provider refuses is still asked for in words, and checked", async () => {
  model.play([{ status: 400, text: "Invalid schema for response_format" }, '{"n":1}']);
  expect(outputOf(await ask({ adapter: GPT, outputSchema: z.object({ n: z.number() }) })).output).toEqual({ n: 1 });
  expect(JSON.stringify(model.requests[1]?.body)).not.toContain("json_schema");
  expect(model.requests[1]?.system).toContain('"required":["n"]');
});

test.each([
  ['{"a":1}', { a: 1 }],
  ["```json\n1\n```\ntext\n```json\n2\n```\n```js\n3\n```", 2],
  ["```\n1\n```\nor\n```txt\n2\n```", 2],
  ['Like so: ```json {"a":1}``` there.', { a: 1 }],
  ["```JSON\r\n[1]\r\n```\r\n", [1]],
  ['```json\n{"fix":"use ```js``` here"}\n```', { fix: "use ```js``` here" }],
  ['{"fix":"```json\\n2\\n```"}', { fix: "```json\n2\n```" }],
])("the JSON in %j is found", (reply, value) => {
  expect(jsonIn(reply)).toEqual({ value });
});

test.each([
  [CLAUDE, "ANTHROPIC_API_KEY"],
  [GPT, "OPENAI_API_KEY"],
  [GEMINI, "GOOGLE_GENERATIVE_AI_API_KEY"],
  [LOCAL, "OPENAI_COMPATIBLE_BASE_URL"],
])("%s without %s fails at once, as a fallback too", async (adapter, name) => {
  vi.stubEnv(name, "");
  model.play([]);
  expect((await ask({ adapter })).error).toMatchObject(failure("no_route", `${name} is not set`));
  const other = adapter === GPT ? CLAUDE : GPT;
  expect((await ask({ adapter: other, fallback: [adapter] })).error).toMatchObject(failure("no_route", name));
  expect(model.requests).toEqual([]);
});

test.each([
  [{ adapter: "antropic/claude" }, "no_route", /anthropic\/<model>, .*claude-code/],
  [{ adapter: "constructor" }, "no_route", "unknown adapter"],
  [{ fallback: ["claude-code"] }, "invalid_workflow", "is not a model"],
  [{ adapter: "claude-code", tools }, "invalid_workflow", "need a model"],
  [{ sessionRef: "nobody" }, "invalid_workflow", "no agent step of that id"],
  [{ prompt: () => ({}) }, "step_failed", '"prompt" must give a string, but gave an object'],
  [{ files: () => "a.pdf" }, "input_invalid", "must give an array"],
  [{ files: () => [{ mediaType: "video/mp4", data: "AAAA" }] }, "input_invalid", /files\[0\].*application\/pdf/],
  [{ files: () => [{ mediaType: "image/png", path: "no-such.png" }] }, "input_invalid", "no-such.png"],
  [{ files: () => [{ mediaType: "image/png", data: "%PDF…" }] }, "input_invalid", "base64"],
])("%o fails before any request, with %s", async (fields, code, text) => {
  model.play([]);
  expect((await ask(fields as object)).error).toMatchObject(failure(code, text));
  expect(model.requests).toEqual([]);
});

test("a file that the model cannot take fails with input_invalid", async () => {
  model.play([{ status: 400, text: "this model does not support image input" }]);
  const files = () => [{ mediaType: "image/png", data: new Uint8Array([1]) }];
  expect((await ask({ adapter: LOCAL, files })).error.code).toBe("input_invalid");
});

test("an unknown price is refused under a cap, and never shown as free without one", async () => {
  model.play(() => ({ text: "Hi.", usage: { input: 1_000, output: 1_000 } }));
  for (const adapter of [LOCAL, "anthropic/no-such-model"]) {
    const { error } = await ask({ adapter }, { maxTotalCostUsd: 1 });
    expect(error).toMatchObject(failure("price_unknown", `prices: { "${adapter}": { input`));
  }
  expect(model.requests).toEqual([]);
  const uncapped = await ask({ adapter: LOCAL });
  expect(uncapped.steps[0]).not.toHaveProperty("cost_usd");
  expect(uncapped.logs[0]?.message).toContain("no known price");
});

test("a model from the config is called at the config's price, and its key is redacted", async () => {
  const apiKey = "a-key-from-a-vault";
  const mine = createOpenAICompatible({ name: "mine", baseURL: `${model.url}/v1`, apiKey, includeUsage: true })("m");
  const args = {
    maxTotalCostUsd: 1,
    config: { adapters: { mine }, prices: { mine: { input: 1, output: 2, cacheRead: 0.5 } } },
  };
  model.play([
    { text: "Hi.", usage: { input: 1_000, output: 1_000, cacheRead: 400 } },
    { status: 401, text: `bad ${apiKey}` },
  ]);
  expect((await ask({ adapter: "mine" }, args)).metadata.cost_usd).toBe(0.0028);
  expect((await ask({ adapter: "mine" }, args)).error.message).toMatch(/bad \[redacted\]$/);
});

test("a model's arguments cannot pose as a reference to storage", async () => {
  const input = { n: 1, more: { $perdure: "stored", sha256: "0".repeat(64), bytes: 1 } };
  model.play([{ toolCalls: [{ name: "math_double", input }] }, "Done."]);
  outputOf(await ask({ tools }));
  expect(lines(model.requests[1])?.at(-1)).toBe('tool: {"n":2}');
});

test("a reply of nothing but fences is refused, not searched for ever", () => {
  for (const reply of ["`".repeat(500_000), `${"``` ".repeat(100_000)}"`])
    expect(jsonIn(reply)).toHaveProperty("problem");
});
