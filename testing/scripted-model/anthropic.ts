import type { Json } from "../../contracts/json.js";
import { fieldsOf, listOf, message, type Protocol, type RequestFields, textOf } from "./protocol.js";
import type { ScriptedMessage } from "./script.js";

function messagesOf({ role, content }: RequestFields): ScriptedMessage[] {
  const parts = typeof content === "string" ? [{ text: content }] : listOf(content);
  const results = parts.filter(({ type }) => type === "tool_result");
  const own = message(role === "assistant" ? role : "user", textOf(parts), {
    toolCalls: parts.filter(({ type }) => type === "tool_use").map(({ name }) => String(name)),
    files: parts
      .filter(({ source }) => source !== undefined)
      .map(({ source }) => ({ mediaType: String(fieldsOf(source).media_type), base64: String(fieldsOf(source).data) })),
  });
  return [
    ...results.map((part) => message("tool", textOf(part.content))),
    ...(results.length < parts.length ? [own] : []),
  ];
}

function block(index: number, start: Json, deltas: Json[]): Json[] {
  return [
    { type: "content_block_start", index, content_block: start },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

/** The Messages API. */
export const anthropic: Protocol = {
  name: "anthropic",
  path: /\/messages$/,
  stops: { completed: "end_turn", tool_calls: "tool_use", pause: "pause_turn", content_filter: "refusal" },
  read: (body) => ({
    model: String(body.model),
    system: textOf(body.system),
    messages: listOf(body.messages).flatMap(messagesOf),
    tools: listOf(body.tools).map(({ name }) => String(name)),
    maxOutputTokens: body.max_tokens as number | undefined,
  }),
  stream({ id, model, pieces, calls, stop, usage }) {
    const input = { input_tokens: usage.input - usage.cacheRead, cache_read_input_tokens: usage.cacheRead };
    const deltas = pieces.map((text) => ({ type: "text_delta", text }));
    const empty = { id, type: "message", role: "assistant", model, content: [], usage: { ...input, output_tokens: 0 } };
    const first = pieces.length > 0 ? 1 : 0;
    return {
      content: [
        { type: "message_start", message: empty },
        ...(pieces.length > 0 ? block(0, { type: "text", text: "" }, deltas) : []),
        ...calls.flatMap((call, index) =>
          block(first + index, { type: "tool_use", id: call.id, name: call.name, input: {} }, [
            { type: "input_json_delta", partial_json: call.arguments },
          ]),
        ),
      ],
      ending: [
        { type: "message_delta", delta: { stop_reason: stop }, usage: { output_tokens: usage.output } },
        { type: "message_stop" } as Json,
      ],
    };
  },
  error: (status, message) => ({
    type: "error",
    error: { type: status >= 500 ? "api_error" : "invalid_request_error", message },
  }),
};
