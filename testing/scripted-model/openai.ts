import type { Json, JsonObject } from "../../contracts/json.js";
import { type CompleteReply, filesIn, listOf, message, type Protocol, type RequestFields, textOf } from "./protocol.js";
import { openaiRefusals } from "./refusals/openai.js";
import type { ScriptedMessage } from "./script.js";

const isSystem = ({ role }: RequestFields): boolean => role === "system" || role === "developer";

const filesOf = (content: unknown): ScriptedMessage["files"] =>
  filesIn(listOf(content).map((part) => part.file_data ?? part.image_url));

function messagesOf(items: RequestFields[]): ScriptedMessage[] {
  const messages: ScriptedMessage[] = [];
  for (const { type, role, content, name, output } of items) {
    if (type === "function_call") {
      if (messages.at(-1)?.role !== "assistant") messages.push(message("assistant", ""));
      messages.at(-1)?.toolCalls.push(String(name));
    } else if (type === "function_call_output")
      messages.push(message("tool", textOf(output), { files: filesOf(output) }));
    else if (role === "user" || role === "assistant")
      messages.push(message(role, textOf(content), { files: filesOf(content) }));
  }
  return messages;
}

type Item = [added: JsonObject, deltas: JsonObject[], done: JsonObject];

/** Reasoning comes encrypted only if the request asks for that. */
function reasoningItem(id: string, text: string, { include }: RequestFields): Item {
  const asked = Array.isArray(include) && include.includes("reasoning.encrypted_content");
  const encrypted_content = asked ? Buffer.from(text || id).toString("base64") : null;
  const summary: JsonObject[] = [
    { type: "response.reasoning_summary_part.added", summary_index: 0 },
    { type: "response.reasoning_summary_text.delta", summary_index: 0, delta: text },
    { type: "response.reasoning_summary_part.done", summary_index: 0 },
  ];
  return [{ type: "reasoning", id: `rs_${id}` }, text === "" ? [] : summary, { encrypted_content }];
}

function eventsOf([added, deltas, done]: Item, output_index: number): Json[] {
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
  refusals: openaiRefusals,
  counting: {
    path: /\/responses\/input_tokens$/,
    fields: [
      "model",
      "instructions",
      "input",
      "tools",
      "tool_choice",
      "parallel_tool_calls",
      "text",
      "reasoning",
      "truncation",
      "conversation",
      "previous_response_id",
    ],
    answer: (input_tokens) => ({ object: "response.input_tokens", input_tokens }),
  },
  stream(reply, body) {
    const { id, model, reasoning, pieces, calls, refused } = reply;
    const type = refused ? "response.refusal.delta" : "response.output_text.delta";
    const items: Item[] = reasoning === undefined ? [] : [reasoningItem(id, reasoning, body)];
    if (pieces.length > 0) {
      items.push([
        { type: "message", id: `msg_${id}`, role: "assistant" },
        pieces.map((delta) => ({ type, delta })),
        {},
      ]);
    }
    for (const [index, call] of calls.entries()) {
      items.push([
        { type: "function_call", id: `fc_${index}_${id}`, call_id: call.id, name: call.name, arguments: "" },
        [{ type: "response.function_call_arguments.delta", delta: call.arguments }],
        { arguments: call.arguments },
      ]);
    }
    return {
      content: [{ type: "response.created", response: { id, created_at: 0, model } }, ...items.flatMap(eventsOf)],
      ending: [ending(reply)],
    };
  },
  error: (status, message) => ({ error: { type: status >= 500 ? "server_error" : "invalid_request_error", message } }),
};
