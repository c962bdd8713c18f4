// The bodies here follow providers' documents, and errors that their users have reported.
import { defineTool } from "perdure";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { readProviderError } from "../../dist/activities/agents/models/provider-error.js";
import { outputOf } from "../support/hosts.js";
import { ask, CLAUDE, GEMINI, GPT, LOCAL, useEndpoint } from "./endpoint.js";

const model = await useEndpoint();

const anthropic = (type: string, message: string) => ({ type: "error", error: { type, message } });
const openai = (code: string | number | null, message: string) => ({
  error: { message, type: "error", param: null, code },
});
const google = (code: number, message: string, ...details: object[]) => ({
  error: { code, message, status: "FAILED", details },
});

const OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details.";
const retryInfo = (retryDelay: string) => ({ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay });
const quotaFailure = (quotaId: string) => ({
  "@type": "type.googleapis.com/google.rpc.QuotaFailure",
  violations: [{ quotaId }],
});
const perMinute = (delay: string) =>
  google(429, OVER_QUOTA, quotaFailure("GenerateRequestsPerMinutePerProjectPerModel"), retryInfo(delay));

/** The events with which each protocol has begun a reply, so that an error after them is in the middle of a stream. */
const begun: Record<string, object[]> = {
  [CLAUDE]: [{ type: "message_start", message: { id: "m", model: "m", usage: { input_tokens: 1 } } }],
  [GPT]: [
    { type: "response.output_item.added", output_index: 0, item: { type: "message", id: "m" } },
    { type: "response.output_text.delta", output_index: 0, item_id: "m", delta: "So" },
  ],
  [GEMINI]: [{ candidates: [{ content: { role: "model", parts: [{ text: "So" }] } }] }],
  [LOCAL]: [{ choices: [{ delta: { content: "So" } }] }],
};
const openaiEvent = (code: string, message: string) => ({
  type: "error",
  sequence_number: 2,
  error: { type: code, code, message },
});

type Case = [adapter: string, status: number | "stream", body: object];
const replyOf = ([adapter, status, body]: Case): any =>
  status === "stream" ? { events: [...(begun[adapter] ?? []), body] } : { status, body };

const lasting: Record<string, Case[]> = {
  quota_exhausted: [
    [GPT, 429, openai("insufficient_quota", OVER_QUOTA)],
    [GPT, "stream", openaiEvent("insufficient_quota", OVER_QUOTA)],
    [CLAUDE, 400, anthropic("invalid_request_error", "Your credit balance is too low to access the Anthropic API.")],
    [GEMINI, 429, google(429, OVER_QUOTA, quotaFailure("GenerateRequestsPerDayPerProjectPerModel"), retryInfo("20s"))],
    [LOCAL, 402, openai(null, "Insufficient Balance")],
  ],
  model_not_found: [
    [CLAUDE, 404, anthropic("not_found_error", "model: claude-sonnet-4-5")],
    [GPT, 400, openai("model_not_found", "The requested model 'gpt-4o' does not exist.")],
    [GEMINI, 404, google(404, "models/gemini-2.5-flash is not found for API version v1beta")],
    [LOCAL, 404, openai(null, 'model "llama" not found, try pulling it first')],
    [LOCAL, 404, { object: "error", message: "The model `llama` does not exist.", code: 404 }],
    [LOCAL, 400, { code: "Client specified an invalid argument", error: "Model not found: llama" }],
    [LOCAL, 400, openai("model_decommissioned", "The model `llama` has been decommissioned.")],
  ],
};

describe.each([
  ["quota_exhausted", "no quota or credit left"],
  ["model_not_found", "is retired, or unknown"],
])("%s", (reason, words) => {
  test.for(lasting[reason] as Case[])("from %s, by %s, is named, and goes to the fallback at once", async (given) => {
    const [adapter] = given;
    model.play([replyOf(given), replyOf(given), "Here."]);
    const message = expect.stringContaining(words);
    expect((await ask({ adapter })).error).toMatchObject({ code: "model_unavailable", message, data: { reason } });
    const envelope = await ask({ adapter, fallback: ["openai-compatible/other"] });
    expect(outputOf(envelope).text).toBe("Here.");
    expect(model.requests[2]?.model).toBe("other");
  });
});

test.for<Case>([
  [CLAUDE, 400, anthropic("invalid_request_error", "prompt is too long: 213462 tokens > 200000 maximum")],
  [GPT, 400, openai("context_length_exceeded", "Your input exceeds the context window of this model.")],
  [GPT, "stream", openaiEvent("context_length_exceeded", "Your input exceeds the context window of this model.")],
  [GEMINI, 400, google(400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).")],
  [LOCAL, 400, { object: "error", message: "This model's maximum context length is 4096 tokens.", code: 400 }],
  [LOCAL, "stream", openai(400, "the request exceeds the available context size, try increasing it")],
])("an input that is too long for %s, by %s, is context_overflow, and is sent once", async (given) => {
  model.play([replyOf(given)]);
  const { error } = await ask({ adapter: given[0], fallback: [CLAUDE] });
  expect(error).toMatchObject({ code: "model_failed", data: { status: 400, reason: "context_overflow" } });
  expect(error.message).toMatch(/too long|context|token count/);
  expect(model.requests).toHaveLength(1);
});

test.for<Case>([
  [GEMINI, 429, perMinute("0.2s")],
  [GEMINI, "stream", perMinute("0.2s")],
  [LOCAL, 429, [perMinute("0.2s")]],
  [GPT, "stream", openaiEvent("rate_limit_exceeded", "Rate limit reached for gpt-4o. Please try again in 200ms.")],
  [LOCAL, "stream", openai(429, "Rate limit reached. Please try again in 0.2s.")],
  [CLAUDE, "stream", anthropic("rate_limit_error", "Please try again in 0.2 seconds.")],
])("a delay that %s gives by %s takes the place of the step's own", async (given) => {
  const arrivals: number[] = [];
  model.play(() => (arrivals.push(Date.now()) === 1 ? replyOf(given) : "Now."));
  expect(outputOf(await ask({ adapter: given[0], retry: { initialMs: 3_600_000 } })).text).toBe("Now.");
  expect((arrivals[1] as number) - (arrivals[0] as number)).toBeGreaterThanOrEqual(195);
});

test.for<[object, number | undefined]>([
  [{ responseBody: JSON.stringify(perMinute("20s"), null, 2) }, 20_000],
  [{ responseBody: JSON.stringify(openai(429, JSON.stringify(perMinute("7s")))) }, 7_000],
  [{ message: "Please try again in 1m2.5s. Need more tokens?" }, 62_500],
  [{ message: "Please retry after 6 seconds." }, 6_000],
  [{ message: "Try again in 2 minutes." }, 120_000],
  [{ message: "Try again in 9s.", responseHeaders: { "retry-after": "3" } }, 3_000],
  [{ message: "Please try again in a while." }, undefined],
])("the delay in %j is %s", ([fields, ms]) => {
  expect(readProviderError(Object.assign(new Error("Slow down."), fields)).retryAfterMs).toBe(ms);
});

test.for<Case>([
  [LOCAL, 404, { detail: "Not Found" }],
  [LOCAL, 400, openai(null, "Invalid value for temperature: this model takes only 1.")],
  [LOCAL, 404, openai(404, "No endpoints found that support tool use. Try another model.")],
  [CLAUDE, "stream", anthropic("invalid_request_error", "Output blocked by content filtering policy")],
])("another refusal by %s, by %s, has no reason, and is sent once", async (given) => {
  model.play([replyOf(given)]);
  const { error } = await ask({ adapter: given[0], fallback: [GPT] });
  expect([error.code, error.data?.reason, model.requests.length]).toEqual(["model_failed", undefined, 1]);
});

test.for<[string, object | string]>([
  [CLAUDE, anthropic("overloaded_error", "Overloaded")],
  [LOCAL, { error: "the runner has crashed" }],
  [LOCAL, '{"choices":[{"del'],
])("a stream of %s that ends in %j is tried again", async ([adapter, event]) => {
  model.play([replyOf([adapter, "stream", event as object]), "Whole."]);
  expect(outputOf(await ask({ adapter })).text).toBe("Whole.");
});

describe("an error that does not speak of files", () => {
  const png = { mediaType: "image/png", data: "iVBORw0KGgo=" };

  test("is not blamed on the prompt's", async () => {
    model.play([{ status: 400, text: "Invalid temperature. See the documentation." }]);
    expect((await ask({ files: () => [png] })).error.code).toBe("model_failed");
  });

  test("does not cost the model a tool's", async () => {
    const draw = defineTool({
      id: "draw",
      description: "Draws.",
      inputSchema: z.object({}),
      execute: ({ attach }) => attach(png) ?? "Here.",
    });
    model.play([{ toolCalls: [{ name: "draw" }] }, { status: 500, text: "You may retry immediately." }, "Seen."]);
    outputOf(await ask({ tools: [draw] }));
    expect(model.requests[2]?.messages.at(-1)?.files).toHaveLength(1);
  });
});

test("a key in a body that the provider's package does not read is masked too", async () => {
  model.play([{ status: 401, body: { detail: `no such key as ${model.env.OPENAI_COMPATIBLE_API_KEY}` } }]);
  expect((await ask({ adapter: LOCAL })).error.message).toMatch(/no such key as \[redacted\]/);
});

test("a prompt that Gemini blocks is filtered, and is not sent again", async () => {
  model.play([
    { events: [{ promptFeedback: { blockReason: "PROHIBITED_CONTENT" }, usageMetadata: { promptTokenCount: 9 } }] },
  ]);
  expect((await ask({ adapter: GEMINI })).error).toMatchObject({
    code: "agent_stopped",
    data: { stop_reason: "content_filter" },
  });
});
