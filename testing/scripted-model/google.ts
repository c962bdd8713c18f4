import type { Json, JsonObject } from "../../contracts/json.js";
import { needsSignatures, thoughtSignature } from "./gemini-signatures.js";
import {
  type CompleteReply,
  fieldsOf,
  listOf,
  message,
  type Protocol,
  partsWith,
  type RequestFields,
  textOf,
} from "./protocol.js";
import { googleRefusals } from "./refusals/google.js";
import type { ScriptedMessage } from "./script.js";

const filesOf = (parts: RequestFields[]): ScriptedMessage["files"] =>
  partsWith("inlineData", parts).map(({ mimeType, data }) => ({ mediaType: String(mimeType), base64: String(data) }));

function messagesOf({ role, parts: given }: RequestFields): ScriptedMessage[] {
  const parts = listOf(given).filter(({ thought }) => thought !== true);
  const results = partsWith("functionResponse", parts).map(({ response, parts: attached }) => {
    const { content = response } = fieldsOf(response);
    return message("tool", typeof content === "string" ? content : JSON.stringify(content), {
      files: filesOf(listOf(attached)),
    });
  });
  const own = message(role === "model" ? "assistant" : "user", textOf(parts), {
    toolCalls: partsWith("functionCall", parts).map(({ name }) => String(name)),
    files: filesOf(parts),
  });
  return results.length < parts.length ? [...results, own] : results;
}

/** The signature is on the first call, or else on an empty part at the end. */
function closingParts({ model, reasoning, calls }: CompleteReply): Json[] {
  const parts = calls.flatMap((call) => {
    try {
      return [{ functionCall: { name: call.name, args: JSON.parse(call.arguments) } }];
    } catch {
      return [];
    }
  });
  const signed = reasoning !== undefined || (parts.length > 0 && needsSignatures(model));
  const [first = { text: "" }, ...rest] = parts;
  return signed ? [{ ...first, thoughtSignature: thoughtSignature(model) }, ...rest] : parts;
}

const thoughtParts = ({ reasoning }: CompleteReply): Json[] => (reasoning ? [{ text: reasoning, thought: true }] : []);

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
  refusals: googleRefusals,
  counting: {
    path: /:countTokens$/,
    fields: ["contents", "generateContentRequest"],
    unwrap: (body) => fieldsOf(body.generateContentRequest ?? body),
    answer: (totalTokens) => ({ totalTokens }),
  },
  stream: (reply) => ({
    content: [...thoughtParts(reply), ...reply.pieces.map((text) => ({ text }))].map((part) => chunk([part])),
    ending: [lastChunk(reply, closingParts(reply))],
  }),
  whole: (reply, path) =>
    path.endsWith(":generateContent")
      ? lastChunk(reply, [...thoughtParts(reply), { text: reply.pieces.join("") }, ...closingParts(reply)])
      : undefined,
  error: (code, message) => ({ error: { code, message, status: code >= 500 ? "INTERNAL" : "INVALID_ARGUMENT" } }),
};
