import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { wrapLanguageModel } from "ai";
import { expect, test, vi } from "vitest";
import { requestOf } from "../../dist/internals/ai-sdk-request.js";

const fetch = vi.fn();
const settings = { apiKey: "a-key", baseURL: "http://unused.invalid", fetch };
const prompt = [{ role: "user", content: [{ type: "text", text: "Count me." }] }];
const call = (copy: any, abortSignal: AbortSignal) => copy.doStream({ prompt, abortSignal });

test.for([
  ["anthropic.messages", createAnthropic(settings)("m"), "/messages"],
  ["openai.responses", createOpenAI(settings)("m"), "/responses"],
  ["google.generative-ai", createGoogleGenerativeAI(settings)("m"), "/models/m:streamGenerateContent?alt=sse"],
] as const)("a copy of %s still shows its request, and sends nothing", async ([provider, model, path]) => {
  expect(model.provider).toBe(provider);
  const request = await requestOf(model, call);
  expect(request).toMatchObject({ url: settings.baseURL + path, body: expect.stringContaining("Count me."), fetch });
  expect(JSON.stringify(request?.headers)).toContain("a-key");
  expect(fetch).not.toHaveBeenCalled();
});

test("a model in middleware shows none, and is not called", async () => {
  const model = wrapLanguageModel({
    model: createAnthropic(settings)("m"),
    middleware: { specificationVersion: "v3" },
  });
  expect(await requestOf(model, call)).toBeUndefined();
  expect(fetch).not.toHaveBeenCalled();
});
