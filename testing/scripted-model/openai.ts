import type { Json, JsonObject } from "../../contracts/json.js";
import { type CompleteReply, filesIn, listOf, message, type Protocol, type RequestFields, textOf } from "./protocol.js";
import type { ScriptedMessage } from "./script.js";

const isSystem = ({ role }: RequestFields): boolean => role === "system" || role === "developer";

function messagesOf(items: RequestFields[]): ScriptedMessage[] {
  const messages: ScriptedMessage[] = [];
  for (const { type, role, content, name, output } of items) {
    if (type === "function_call") {
      if (messages.at(-1)?.role !== "assistant") messages.push(message("assistant", ""));
      messages.at(-1)?.toolCalls.push(String(name));
    } else if (type === "function_call_output") messages.push(message("tool", textOf(output)));
    else if (role === "user" || role === "assistant") {
      const files = filesIn(listOf(content).map((part) => part.file_data ?? part.image_url));
      messages.push(message(role, textOf(content), { files }));
    }
  }
  return messages;
}

function item(output_index: number, added: JsonObject, deltas: JsonObject[], done: JsonObject): Json[] {
  return [
    { type: "response.output_item.added", output_index, item: { ...added, status: "in_progress" } },
    ...deltas.map((delta) => ({ ...delta, item_id: added.id ?? null, output_index })),
    { type: "response.output_item.done", output_index, item: { ...added, ...done, status: "completed" } },
  ];
}

/** This protocol has no stop reason: a response is complete, incomplete for a reason, or failed. */
function ending({ id, stop, usage }: CompleteReply): Json {
  const response = {
    id,
    usage: {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: usage.cacheRead },
      output_tokens: usage.output,
    },
  };
  if (stop === null || ["completed", "tool_calls", "refusal"].includes(stop)) {
    return { type: "response.completed", response };
  }
  return { type: "response.incomplete", response: { ...response, incomplete_details: { reason: stop } } };
}

/** The Responses API. */
export const openai: Protocol = {
  name: "openai",
  path: /\/responses$/,
  stops: { max_tokens: "max_output_tokens" },
  read: (body) => ({
    model: String(body.model),
    system: textOf(body.instructions ?? listOf(body.input).find(isSystem)?.content),
    messages: messagesOf(listOf(body.input)),
    tools: listOf(body.tools).map(({ name }) => String(name)),
    maxOutputTokens: body.max_output_tokens as number | undefined,
  }),
  stream(reply) {
    const { id, model, pieces, calls, refused } = reply;
    const type = refused ? "response.refusal.delta" : "response.output_text.delta";
    const deltas = pieces.map((delta) => ({ type, delta }));
    const first = pieces.length > 0 ? 1 : 0;
    return {
      content: [
        { type: "response.created", response: { id, created_at: 0, model } },
        ...(pieces.length > 0 ? item(0, { type: "message", id: `msg_${id}`, role: "assistant" }, deltas, {}) : []),
        ...calls.flatMap((call, index) =>
          item(
            first + index,
            { type: "function_call", id: `fc_${call.id}`, call_id: call.id, name: call.name, arguments: "" },
            [{ type: "response.function_call_arguments.delta", delta: call.arguments }],
            { arguments: call.arguments },
          ),
        ),
      ],
      ending: [ending(reply)],
    };
  },
  error: (status, message) => ({ error: { type: status >= 500 ? "server_error" : "invalid_request_error", message } }),
};
