import type { Json, JsonObject } from "../../contracts/json.js";
import { type Answer, type Fields, fieldsOf, listOf, message, type Protocol, textOf } from "./protocol.js";
import type { ScriptedMessage } from "./script.js";

function messagesOf({ role, parts: given }: Fields): ScriptedMessage[] {
  const parts = listOf(given);
  const each = (key: string): Fields[] => parts.filter((part) => key in part).map((part) => fieldsOf(part[key]));
  const results = each("functionResponse").map(({ response }) => {
    const { content = response } = fieldsOf(response);
    return message("tool", typeof content === "string" ? content : JSON.stringify(content));
  });
  const own = message(role === "model" ? "assistant" : "user", textOf(parts), {
    toolCalls: each("functionCall").map(({ name }) => String(name)),
    files: each("inlineData").map(({ mimeType, data }) => ({ mediaType: String(mimeType), base64: String(data) })),
  });
  return results.length < parts.length ? [...results, own] : results;
}

function callParts({ calls }: Answer): Json[] {
  return calls.flatMap((call) => {
    try {
      return [{ functionCall: { name: call.name, args: JSON.parse(call.arguments) } }];
    } catch {
      return [];
    }
  });
}

const chunk = (parts: Json[], rest?: JsonObject): JsonObject => ({
  candidates: [{ index: 0, content: { role: "model", parts }, ...rest }],
});

function lastChunk({ model, stop, usage }: Answer, parts: Json[]): Json {
  return {
    ...chunk(parts, stop === null ? {} : { finishReason: stop }),
    modelVersion: model,
    usageMetadata: {
      promptTokenCount: usage.input,
      cachedContentTokenCount: usage.cacheRead,
      candidatesTokenCount: usage.output,
      totalTokenCount: usage.input + usage.output,
    },
  };
}

/** The Gemini API. */
export const google: Protocol = {
  name: "google",
  path: /:(streamG|g)enerateContent$/,
  stops: {
    completed: "STOP",
    tool_calls: "STOP",
    max_tokens: "MAX_TOKENS",
    refusal: "SAFETY",
    content_filter: "SAFETY",
  },
  read: (body, path) => ({
    model: /([^/]+):\w+$/.exec(path)?.[1] ?? "",
    system: textOf(fieldsOf(body.systemInstruction).parts),
    messages: listOf(body.contents).flatMap(messagesOf),
    tools: listOf(body.tools).flatMap((tool) => listOf(tool.functionDeclarations).map(({ name }) => String(name))),
    maxOutputTokens: fieldsOf(body.generationConfig).maxOutputTokens as number | undefined,
  }),
  stream: (answer) => ({
    content: answer.pieces.map((text) => chunk([{ text }])),
    ending: [lastChunk(answer, callParts(answer))],
  }),
  whole: (answer, path) =>
    path.endsWith(":generateContent")
      ? lastChunk(answer, [{ text: answer.pieces.join("") }, ...callParts(answer)])
      : undefined,
  error: (code, message) => ({ error: { code, message, status: code >= 500 ? "INTERNAL" : "INVALID_ARGUMENT" } }),
};
