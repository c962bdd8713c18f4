import type { Json, JsonObject } from "../../contracts/json.js";
import {
  type CompleteReply,
  fieldsOf,
  listOf,
  message,
  type Protocol,
  type RequestFields,
  textOf,
} from "./protocol.js";
import type { ScriptedMessage } from "./script.js";

function messagesOf({ role, parts: given }: RequestFields): ScriptedMessage[] {
  const parts = listOf(given);
  const each = (key: string): RequestFields[] => parts.filter((part) => key in part).map((part) => fieldsOf(part[key]));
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

function callParts({ calls }: CompleteReply): Json[] {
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

function lastChunk({ model, stop, usage }: CompleteReply, parts: Json[]): Json {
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
  stream: (reply) => ({
    content: reply.pieces.map((text) => chunk([{ text }])),
    ending: [lastChunk(reply, callParts(reply))],
  }),
  whole: (reply, path) =>
    path.endsWith(":generateContent")
      ? lastChunk(reply, [{ text: reply.pieces.join("") }, ...callParts(reply)])
      : undefined,
  error: (code, message) => ({ error: { code, message, status: code >= 500 ? "INTERNAL" : "INVALID_ARGUMENT" } }),
};
