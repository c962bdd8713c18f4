import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { expect, test } from "vitest";
import { apiKeysOf } from "../../dist/internals/ai-sdk-keys.js";

const apiKey = "a-key-from-a-vault";

test.for([
  ["Anthropic", createAnthropic({ apiKey })("m")],
  ["Anthropic, given a token", createAnthropic({ authToken: apiKey })("m")],
  ["OpenAI", createOpenAI({ apiKey })("m")],
  ["Google", createGoogleGenerativeAI({ apiKey })("m")],
  ["a compatible server", createOpenAICompatible({ name: "mine", baseURL: "http://unused.invalid", apiKey })("m")],
] as const)("the AI SDK still keeps the key in config.headers for %s", async ([, model]) => {
  expect(await apiKeysOf(model)).toEqual([apiKey]);
});

test("a model without that field has no keys", async () => {
  expect(await apiKeysOf({})).toEqual([]);
});
