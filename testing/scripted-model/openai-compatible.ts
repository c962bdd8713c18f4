import type { Json, JsonObject } from "../../contracts/json.js";
import { needsSignatures, thoughtSignature } from "./gemini-signatures.js";
import { openai } from "./openai.js";
import { fieldsOf, filesIn, listOf, message, type Protocol, type RequestFields, textOf } from "./protocol.js";
import { openaiCompatibleRefusals } from "./refusals/openai-compatible.js";
import type { ScriptedMessage } from "./script.js";

const nameOf = (entry: RequestFields): string => String(fieldsOf(entry.function).name);

function messagesOf({ role, content, tool_calls }: RequestFields): ScriptedMessage[] {
  if (role !== "user" && role !== "assistant" && role !== "tool") return [];
  const files = filesIn(listOf(content).map((part) => fieldsOf(part.image_url).url ?? fieldsOf(part.file).file_data));
  return [message(role, textOf(content), { files, toolCalls: listOf(tool_calls).map(nameOf) })];
}

/** The Chat Completions API. */
export const openaiCompatible: Protocol = {
  name: "openai-compatible",
  path: /\/chat\/completions$/,
  stops: { completed: "stop", max_tokens: "length", refusal: "stop" },
  read: (body) => ({
    model: String(body.model),
    system: textOf(listOf(body.messages).find(({ role }) => role === "system")?.content),
    messages: listOf(body.messages).flatMap(messagesOf),
    tools: listOf(body.tools).map(nameOf),
    maxOutputTokens: (body.max_tokens ?? body.max_completion_tokens) as number | undefined,
  }),
  refusals: openaiCompatibleRefusals,
  stream({ id, model, reasoning, pieces, calls, stop, usage, refused }) {
    const chunk = (delta: Json, finish_reason: Json = null): JsonObject => ({
      id,
      object: "chat.completion.chunk",
      created: 0,
      model,
      choices: [{ index: 0, delta, finish_reason }],
    });
    const tokens = {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      total_tokens: usage.input + usage.output,
      prompt_tokens_details: { cached_tokens: usage.cacheRead },
    };
    const signed = needsSignatures(model) && {
      extra_content: { google: { thought_signature: thoughtSignature(model) } },
    };
    return {
      content: [
        chunk({ role: "assistant" }),
        ...(reasoning ? [chunk({ reasoning_content: reasoning })] : []),
        ...pieces.map((piece) => chunk({ [refused ? "refusal" : "content"]: piece })),
        ...calls.map(({ id, ...call }, index) =>
          chunk({ tool_calls: [{ index, id, type: "function", function: call, ...(index === 0 && signed) }] }),
        ),
      ],
      ending: [chunk({}, stop), { ...chunk({}), choices: [], usage: tokens }, "[DONE]"],
    };
  },
  error: openai.error,
};
