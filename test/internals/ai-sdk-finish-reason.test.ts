import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { expect, test } from "vitest";
import { isMissingFinishReason } from "../../dist/internals/ai-sdk-finish-reason.js";

const text = { choices: [{ delta: { content: "Hi." } }] };

test.for([
  ["no finish reason", [text], [true]],
  ["a finish reason", [text, { choices: [{ delta: {}, finish_reason: "stop" }] }], []],
  ["a server's own error", [text, { error: { message: "overloaded" } }], [false]],
] as const)("the AI SDK's errors for a stream with %s are still told apart", async ([, chunks, recognised]) => {
  const body = `${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("")}data: [DONE]\n\n`;
  const fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
  const model = createOpenAICompatible({ name: "mine", baseURL: "http://unused.invalid", fetch })("m");
  const errors: unknown[] = [];
  for await (const part of (await model.doStream({ prompt: [] })).stream) {
    if (part.type === "error") errors.push(part.error);
  }
  expect(errors.map(isMissingFinishReason)).toEqual(recognised);
});
