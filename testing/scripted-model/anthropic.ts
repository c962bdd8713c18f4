import type { Json } from "../../contracts/json.js";
import { signThinking } from "./anthropic-thinking.js";
import { blocksOf, fieldsOf, listOf, message, type Protocol, type RequestFields, textOf } from "./protocol.js";
import { anthropicRefusals } from "./refusals/anthropic.js";
import type { ScriptedMessage } from "./script.js";

const filesOf = (parts: RequestFields[]): ScriptedMessage["files"] =>
  parts
    .filter(({ source }) => source !== undefined)
    .map(({ source }) => ({ mediaType: String(fieldsOf(source).media_type), base64: String(fieldsOf(source).data) }));

function messagesOf({ role, content }: RequestFields): ScriptedMessage[] {
  const parts = blocksOf(content);
  const results = parts.filter(({ type }) => type === "tool_result");
  const own = message(role === "assistant" ? role : "user", textOf(parts), {
    toolCalls: parts.filter(({ type }) => type === "tool_use").map(({ name }) => String(name)),
    files: filesOf(parts),
  });
  return [
    ...results.map((part) => message("tool", textOf(part.content), { files: filesOf(listOf(part.content)) })),
    ...(results.length < parts.length ? [own] : []),
  ];
}

type Block = [start: Json, deltas: Json[]];

function eventsOf([start, deltas]: Block, index: number): Json[] {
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
  refusals: anthropicRefusals,
  counting: {
    path: /\/messages\/count_tokens$/,
    fields: [
      "model",
      "system",
      "messages",
      "tools",
      "tool_choice",
      "thinking",
      "output_config",
      "cache_control",
      "context_management",
      "mcp_servers",
      "speed",
    ],
    answer: (input_tokens) => ({ input_tokens }),
  },
  stream({ id, model, reasoning, pieces, calls, stop, usage }, body) {
    const { cacheRead, cacheWrite = 0 } = usage;
    const input = {
      input_tokens: usage.input - cacheRead - cacheWrite,
      cache_read_input_tokens: cacheRead,
      cache_creation_input_tokens: cacheWrite,
    };
    const empty = { id, type: "message", role: "assistant", model, content: [], usage: { ...input, output_tokens: 0 } };
    const blocks: Block[] = [];
    if (reasoning !== undefined) {
      const thinking = { type: "thinking_delta", thinking: reasoning };
      const signature = { type: "signature_delta", signature: signThinking(reasoning, body) };
      blocks.push([{ type: "thinking", thinking: "", signature: "" }, [thinking, signature]]);
    }
    if (pieces.length > 0)
      blocks.push([{ type: "text", text: "" }, pieces.map((text) => ({ type: "text_delta", text }))]);
    for (const { id, name, arguments: partial_json } of calls) {
      blocks.push([{ type: "tool_use", id, name, input: {} }, [{ type: "input_json_delta", partial_json }]]);
    }
    return {
      content: [{ type: "message_start", message: empty }, ...blocks.flatMap(eventsOf)],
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
