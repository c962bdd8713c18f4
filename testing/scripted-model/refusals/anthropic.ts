import { isThinking, placedBlocks } from "../anthropic-blocks.js";
import { invalidThinking } from "../anthropic-thinking.js";
import { blocksOf, fieldsOf, listOf, type RequestContext, type RequestFields } from "../protocol.js";
import { invalidToolNames, mismatched, repeated, unpaired } from "./rules.js";
import { anthropicStrict, anthropicToolInput, outsideSubset, plainObject, resolvable } from "./schemas.js";

/** Claude 4.6 and later do not continue a reply that the request has begun. */
const NO_PREFILL = /claude-[a-z]+-(4-[6-9]|[5-9])(?!\d)/;

const IMAGE_TYPE = /^image\/(jpeg|png|gif|webp)$/;

const MOST_MARKERS = 4;

const LEAST_THINKING_TOKENS = 1_024;

const valuesOf = (blocks: RequestFields[], type: string, key: string): unknown[] =>
  blocks.filter((block) => block.type === type).map((block) => block[key]);

function* invalidBlock(block: RequestFields, place: string): Iterable<string> {
  const { type, text, content, source } = block;
  if (type === "text" && String(text).trim() === "")
    yield `${place}: text content blocks must contain non-whitespace text`;
  if (type === "image" && fieldsOf(source).type === "base64") {
    yield* mismatched([fieldsOf(source).media_type], IMAGE_TYPE, `${place}: an image's media_type`);
  }
  if (isThinking(block) && block.cache_control) yield `${place}: a thinking block takes no cache_control`;
  if (type !== "tool_result") return;
  if (block.is_error && !(content as string | undefined)?.length)
    yield `${place}: content cannot be empty if \`is_error\` is true`;
  for (const [i, inner] of listOf(content).entries()) yield* invalidBlock(inner, `${place}.content.${i}`);
}

function* invalidMessages(messages: RequestFields[]): Iterable<string> {
  if (messages.length === 0) yield "messages: at least one message is required";
  let calls: unknown[] = [];
  for (const [i, { role, content }] of messages.entries()) {
    const blocks = blocksOf(content);
    const final = role === "assistant" && i === messages.length - 1;
    if (blocks.length === 0 && !final) yield `messages.${i}: all messages must have non-empty content`;
    if (blocks.at(-1)?.type === "thinking") yield `messages.${i}: the final block of a message cannot be \`thinking\``;
    const results = valuesOf(blocks, "tool_result", "tool_use_id");
    yield* unpaired(calls, results, `messages.${i}`);
    if (blocks.slice(0, results.length).some(({ type }) => type !== "tool_result")) {
      yield `messages.${i}: \`tool_result\` blocks must come first`;
    }
    calls = valuesOf(blocks, "tool_use", "id");
  }
  yield* unpaired(calls, [], `messages.${messages.length - 1}`);
  const ids = messages.flatMap(({ content }) => valuesOf(blocksOf(content), "tool_use", "id"));
  yield* mismatched(ids, /^[a-zA-Z0-9_-]+$/, "`tool_use` ids");
  yield* repeated(ids, "`tool_use` ids");
}

function* invalidPrefill(body: RequestFields, { model, paused }: RequestContext): Iterable<string> {
  const { role, content } = listOf(body.messages).at(-1) ?? {};
  if (role !== "assistant") return;
  if (/\s$/.test(String(blocksOf(content).at(-1)?.text)))
    yield "final assistant content cannot end with trailing whitespace";
  if (paused) return;
  if (NO_PREFILL.test(model)) yield "This model does not support assistant message prefill";
  if (fieldsOf(body.thinking).type === "enabled") yield "A reply cannot be prefilled when thinking is enabled";
  if (fieldsOf(body.output_config).format) yield "A reply cannot be prefilled when it has an output format";
}

function* invalidTools({ tools, tool_choice }: RequestFields): Iterable<string> {
  const names = listOf(tools).map(({ name }) => name);
  yield* invalidToolNames(names, /^[a-zA-Z0-9_-]{1,128}$/, [fieldsOf(tool_choice).name]);
  for (const [i, { input_schema, strict }] of listOf(tools).entries()) {
    const rules = [plainObject, resolvable, anthropicToolInput, ...(strict ? [anthropicStrict] : [])];
    yield* outsideSubset(input_schema, `tools.${i}.input_schema`, ...rules);
  }
}

function* invalidThinkingBudget({ thinking, max_tokens, tool_choice }: RequestFields): Iterable<string> {
  const { type, budget_tokens: budget } = fieldsOf(thinking);
  if (type !== "enabled") return;
  if (Number(budget) < LEAST_THINKING_TOKENS) yield `thinking.budget_tokens must be at least ${LEAST_THINKING_TOKENS}`;
  if (Number(max_tokens) <= Number(budget)) yield "`max_tokens` must be greater than `thinking.budget_tokens`";
  if (["any", "tool"].includes(String(fieldsOf(tool_choice).type))) {
    yield "Thinking may not be enabled when tool_choice forces tool use";
  }
}

function* invalidMarkers(body: RequestFields): Iterable<string> {
  const blocks = placedBlocks(body).flatMap(({ block }) => [...listOf(block.content), block]);
  const lifetimes = [...blocks, body].flatMap(({ cache_control: marker }) =>
    marker ? [fieldsOf(marker).ttl ?? "5m"] : [],
  );
  if (lifetimes.length > MOST_MARKERS) yield `A maximum of ${MOST_MARKERS} blocks with cache_control may be provided`;
  if (/5m.*1h/.test(lifetimes.join())) yield "A cache_control with a ttl of 1h must not come after one of 5m";
}

/** What the Messages API refuses. */
export function* anthropicRefusals(body: RequestFields, context: RequestContext): Iterable<string> {
  for (const { block, place } of placedBlocks(body)) yield* invalidBlock(block, place);
  yield* invalidMessages(listOf(body.messages));
  yield* invalidPrefill(body, context);
  yield* invalidThinking(body, context.model);
  yield* invalidThinkingBudget(body);
  yield* invalidTools(body);
  yield* invalidMarkers(body);
  const { schema } = fieldsOf(fieldsOf(body.output_config).format);
  yield* outsideSubset(schema, "output_config.format.schema", resolvable, anthropicStrict);
}
