import { invalidSignature } from "../gemini-signatures.js";
import { fieldsOf, listOf, type RequestContext, type RequestFields, textOf } from "../protocol.js";
import { FUNCTION_NAME } from "./openai.js";
import { invalidToolNames, repeated, unpaired } from "./rules.js";
import { openaiStrict, outsideSubset, plainObject, resolvable } from "./schemas.js";

const MISTRAL = /mistral|ministral|magistral|codestral|devstral|mixtral|pixtral/i;

/** An id may come again in a later message, since many servers number the calls of each reply from 0. */
function* invalidMessages(messages: RequestFields[], model: string): Iterable<string> {
  const turnStart = messages.findLastIndex(({ role }) => role === "user");
  let [calls, results]: [unknown[], unknown[]] = [[], []];
  for (const [i, { role, content, tool_calls, tool_call_id }] of messages.entries()) {
    if (role === "tool") {
      results.push(tool_call_id);
      continue;
    }
    yield* unpaired(calls, results, `messages[${i - 1}]`);
    if (role === "user" && results.length > 0 && MISTRAL.test(model)) {
      yield `messages[${i}]: Unexpected role 'user' after role 'tool'`;
    }
    [calls, results] = [listOf(tool_calls).map(({ id }) => id), []];
    yield* repeated(calls, `messages[${i}]: the ids of tool calls`);
    if (role === "assistant" && calls.length === 0 && textOf(content) === "") {
      yield `messages[${i}]: an assistant message must have content or tool_calls`;
    }
    const [first] = listOf(tool_calls);
    if (first !== undefined && i > turnStart) {
      const { thought_signature } = fieldsOf(fieldsOf(first.extra_content).google);
      yield* invalidSignature(thought_signature, model, `messages[${i}]`);
    }
  }
  yield* unpaired(calls, results, `messages[${messages.length - 1}]`);
}

/** What the Chat Completions API refuses on most servers, and what Gemini and Mistral refuse through it. */
export function* openaiCompatibleRefusals(body: RequestFields, { model }: RequestContext): Iterable<string> {
  yield* invalidMessages(listOf(body.messages), model);
  const functions = listOf(body.tools).map((tool) => fieldsOf(tool.function));
  const chosen = fieldsOf(fieldsOf(body.tool_choice).function).name;
  yield* invalidToolNames(
    functions.map(({ name }) => name),
    FUNCTION_NAME,
    [chosen],
  );
  for (const { name, parameters, strict } of functions) {
    yield* outsideSubset(
      parameters,
      `tools.${name}.parameters`,
      resolvable,
      ...(strict ? [plainObject, openaiStrict] : []),
    );
  }
  const { schema, strict } = fieldsOf(fieldsOf(body.response_format).json_schema);
  yield* outsideSubset(schema, "response_format", resolvable, ...(strict ? [plainObject, openaiStrict] : []));
}
