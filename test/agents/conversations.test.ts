import fc from "fast-check";
import { defineTool, ToolError } from "perdure";
import { expect, test } from "vitest";
import { z } from "zod";
import { isSummarizer } from "../compaction/support.js";
import { ADAPTERS, agent, GEMINI_3, GPT_6, LOCAL, runSteps, SONNET, useEndpoint } from "./endpoint.js";

const model = await useEndpoint();

const GATEWAY = "openai-compatible/gemini-3.8-flash";
const MISTRAL = "openai-compatible/mistral-small";
const adapters = [
  ...ADAPTERS,
  SONNET,
  SONNET,
  "anthropic/claude-opus-5-5",
  GPT_6,
  GEMINI_3,
  "google/gemini-3.5-flash",
  GATEWAY,
  MISTRAL,
];
const config = { prices: Object.fromEntries([LOCAL, GATEWAY, MISTRAL].map((name) => [name, { input: 1, output: 5 }])) };

const PNG = Buffer.from("89504e470d0a1a0a", "hex");
const TEXTS = [
  "Plain.",
  "Another. ",
  "",
  " \n",
  "Half an emoji: \ud83d",
  "<think>Hm.</think>So.",
  "Long. ".repeat(900),
];

const tree: z.ZodType = z.object({ name: z.string(), children: z.array(z.lazy(() => tree)).optional() });
const schemas = [
  z.object({ n: z.number().min(1).describe("Half an emoji: \ud83d"), note: z.string().optional() }),
  z.object({}),
  z.object({ "filter[name]": z.string(), email: z.email(), ids: z.set(z.bigint()) }),
  z.string(),
  z.array(z.object({ tree })),
  tree,
  z.object({ when: z.date(), link: z.url(), pair: z.tuple([z.string(), z.number()]), free: z.unknown() }),
  z.object({ counts: z.record(z.string(), z.number()), mixed: z.literal(["a", 1, null]), inner: z.object({}) }),
  z.discriminatedUnion("kind", [z.object({ kind: z.literal("a") }), z.object({ kind: z.literal("b"), n: z.int() })]),
  z.object({
    both: z.object({ a: z.string() }).and(z.object({ b: z.string() })),
    maybe: z.array(z.string()).nullable(),
  }),
];

const tool = (id: string, inputSchema: z.ZodType, execute: (call: any) => unknown) =>
  defineTool({ id, description: `The tool ${id}.`, inputSchema, outputSchema: z.unknown(), execute });

const which = z.object({ text: z.number() });
const tools = [
  tool("say", which, ({ input }) => TEXTS[input.text]),
  tool("fail", which, ({ input }) => Promise.reject(new ToolError({ code: "no", message: TEXTS[input.text]! }))),
  tool("draw", which, ({ attach }) => attach({ mediaType: "image/png", data: PNG }) ?? ""),
  ...schemas.map((schema, i) => tool(`${i}.shaped`, schema, () => null)),
];

const sometimes = <T>(arbitrary: fc.Arbitrary<T>) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, { arbitrary, weight: 1 });
const text = fc.constantFrom(...TEXTS);

const step = fc.record({
  adapter: fc.option(fc.constantFrom(...adapters), { nil: undefined, freq: 2 }),
  fallback: fc.array(fc.constantFrom(...adapters), { maxLength: 2 }),
  prompt: text,
  system: sometimes(text),
  offered: fc.option(fc.subarray([...schemas.keys()], { maxLength: 2 }), { freq: 4 }),
  schema: sometimes(fc.nat(schemas.length - 1)),
  image: sometimes(fc.constant(true)),
  toolChoice: sometimes(fc.constantFrom("required", "none", { type: "tool", toolName: "say" })),
  thinks: sometimes(fc.constant(true)),
  maxOutputTokens: sometimes(fc.constantFrom(5, 500)),
  compact: sometimes(fc.constantFrom(true, { atTokens: 100 }, { atTokens: 1_500 }, { atTokens: 600, adapter: GPT_6 })),
  maxContinuations: fc.constantFrom(1, 16, 16),
});

const call = fc.record({
  name: fc.constantFrom("say", "say", "fail", "draw", "functions.made up", "read_tool_result"),
  arguments: fc.oneof(
    { arbitrary: fc.nat(TEXTS.length - 1).map((n) => `{"text":${n}}`), weight: 5 },
    fc.constantFrom("{", "[]"),
  ),
  id: fc.constantFrom(undefined, "call_0", "functions.say:0", "x".repeat(80)),
});

const reply = fc.record({
  text,
  reasoning: fc.constantFrom(undefined, "Let me see.", "Let me see.", ""),
  toolCalls: fc.oneof(fc.constant([]), fc.array(call, { minLength: 1, maxLength: 3 })),
  ending: fc.oneof(
    { arbitrary: fc.constant({}), weight: 2 },
    fc.constantFrom(
      { status: 529 },
      { status: 529 },
      { breaks: "close" },
      { stop: "max_tokens" },
      { stop: "pause" },
      { stop: "refusal" },
    ),
  ),
});

/** What the replies may cause. Any other failure ends the run, and so fails the test. */
const SCRIPTED_FAILURES = [
  "model_unavailable",
  "agent_stopped",
  "continuation_limit",
  "output_invalid",
  "output_truncated",
];

/** Every step continues the first one's session, whether or not the step before it has failed. */
function stepOf({ adapter, offered, schema, image, toolChoice, thinks, ...fields }: any, index: number) {
  return agent({
    ...fields,
    id: `step${index}`,
    adapter: adapter ?? (index === 0 ? SONNET : undefined),
    sessionRef: index === 0 ? undefined : "step0",
    tools: offered ? [...tools.slice(0, 3), ...offered.map((i: number) => tools[3 + i])] : undefined,
    outputSchema: schemas[schema],
    maxRetries: schema === undefined ? undefined : 1,
    files: image && (() => [{ mediaType: "image/png", data: PNG }]),
    settings: {
      toolChoice: offered ? toolChoice : undefined,
      providerOptions: thinks && { anthropic: { thinking: { type: "enabled", budgetTokens: 1_024 } } },
    },
    retry: { maxAttempts: 1 },
    catch: { codes: SCRIPTED_FAILURES, steps: [] },
  });
}

/** Only a compatible server gives odd or repeated ids, and only Anthropic pauses. */
function replyTo({ protocol, maxOutputTokens }: any, { ending, toolCalls, ...fields }: any) {
  if (protocol !== "openai-compatible") toolCalls = toolCalls.map(({ id: _, ...call }: any) => call);
  if (ending.stop === "pause" && protocol !== "anthropic") ending = {};
  return { ...fields, toolCalls, ...ending, usage: ending.stop === "max_tokens" ? { output: maxOutputTokens } : {} };
}

const runs = Number(process.env.CONVERSATIONS ?? 150);

test("no conversation of tools, fallbacks, failures, summaries and changes of step gets a 400", {
  timeout: runs * 1_000,
}, async () => {
  const sent = { requests: 0, counts: 0, bodies: new Set<string>() };
  const marks = [
    '"signature"',
    '"encrypted_content":',
    '"thoughtSignature"',
    '"thought_signature"',
    '"is_error":true',
    '"cache_control"',
    "<summary>",
    "was cut",
  ];
  const steps = fc.array(step, { minLength: 2, maxLength: 4 });
  const replies = fc.array(reply, { minLength: 4, maxLength: 12 });
  const cap = sometimes(fc.constantFrom(0.03, 0.06, 100));
  const property = fc.asyncProperty(steps, replies, cap, async (steps, replies, maxTotalCostUsd) => {
    const before = model.refused.length;
    const next = replies.values();
    model.play((request) => {
      const reply = isSummarizer(request) ? undefined : next.next().value;
      return reply === undefined ? "Done." : replyTo(request, reply);
    });
    const { status, error } = await runSteps(steps.map(stepOf), { config, maxTotalCostUsd });
    expect(model.refused.slice(before).map(({ model, reason }) => `${model}: ${reason}`)).toEqual([]);
    expect(status === "budget_exceeded" ? "succeeded" : status, error.message).toBe("succeeded");
    sent.requests += model.requests.length;
    sent.counts += model.counts.length;
    const bodies = JSON.stringify(model.requests);
    for (const mark of marks) if (bodies.includes(mark)) sent.bodies.add(mark);
  });
  await fc.assert(property, { seed: Number(process.env.SEED ?? 12), numRuns: runs });

  // The conversations reach what the endpoint checks.
  expect(sent.bodies).toEqual(new Set(marks));
  expect(sent.requests).toBeGreaterThan(4 * runs);
  expect(sent.counts).toBeGreaterThan(0);
});
