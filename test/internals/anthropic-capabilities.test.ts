import { createAnthropic } from "@ai-sdk/anthropic";
import { expect, test } from "vitest";
import {
  getModelCapabilities,
  supportsNativeStructuredOutputSchema,
} from "../../dist/internals/anthropic-capabilities.js";

/** Returns the body of the request that the SDK makes for a reply with this schema. */
async function requestFor(modelId: string, schema: object): Promise<any> {
  let body: unknown;
  const fetch = async (_: unknown, init?: RequestInit) => {
    body = JSON.parse(init?.body as string);
    return new Response("{}", { status: 400 });
  };
  const call = createAnthropic({ apiKey: "unused", fetch })(modelId).doStream({
    prompt: [{ role: "user", content: [{ type: "text", text: "Go." }] }],
    responseFormat: { type: "json", schema },
  });
  await expect(call).rejects.toMatchObject({ statusCode: 400 });
  return body;
}

const closed = { type: "object", properties: { n: { type: "number" } }, required: ["n"], additionalProperties: false };
const open = { type: "object", additionalProperties: { type: "number" } };

test.for([
  ["claude-sonnet-4-5", "closed", closed, true],
  ["claude-sonnet-4-5", "open", open, false],
  ["claude-3-haiku-20240307", "closed", closed, false],
] as const)(
  "the SDK's internal functions predict its request to %s for a %s object",
  async ([id, , schema, native]) => {
    const { maxOutputTokens, supportsStructuredOutput } = getModelCapabilities(id);
    const request = await requestFor(id, schema);
    expect(supportsStructuredOutput && supportsNativeStructuredOutputSchema(schema as any)).toBe(native);
    expect(request.output_config?.format !== undefined).toBe(native);
    expect(request.tools === undefined).toBe(native);
    expect(maxOutputTokens).toBeGreaterThan(0);
    expect(request.max_tokens).toBe(maxOutputTokens);
  },
);

test("the SDK still says whether it knows a model", () => {
  expect(["claude-sonnet-4-5", "mine"].map((id) => getModelCapabilities(id).isKnownModel)).toEqual([true, false]);
});
