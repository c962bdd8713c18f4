import { fieldsOf, listOf, type RequestFields } from "../protocol.js";
import { invalidToolNames, mismatched, repeated, unpaired } from "./rules.js";
import { openaiArrays, openaiStrict, outsideSubset, plainObject, resolvable } from "./schemas.js";

const LEAST_OUTPUT_TOKENS = 16;

export const FUNCTION_NAME = /^[a-zA-Z0-9_-]{1,64}$/;

function* invalidItems(items: RequestFields[], stored: boolean): Iterable<string> {
  const ofType = (wanted: string): RequestFields[] => items.filter(({ type }) => type === wanted);
  const callIds = ofType("function_call").map(({ call_id }) => call_id);
  yield* repeated(callIds, "input: call ids");
  yield* mismatched(callIds, /^.{1,64}$/s, "input: call ids");
  yield* mismatched(
    ofType("function_call").map(({ name }) => name),
    /^[a-zA-Z0-9_-]+$/,
    "input: names of functions",
  );
  yield* repeated(
    items.flatMap(({ id }) => id ?? []),
    "input: the ids of items",
  );
  // A call that is stored with OpenAI is sent as a reference, which does not show its id.
  if (ofType("item_reference").length === 0) {
    yield* unpaired(
      callIds,
      ofType("function_call_output").map(({ call_id }) => call_id),
      "input",
    );
  }
  for (const [i, { type, id, encrypted_content }] of items.entries()) {
    if (!stored && (type === "item_reference" || (type === "reasoning" && !encrypted_content))) {
      yield `input[${i}]: Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`;
    }
    const next = items[i + 1];
    if (type === "reasoning" && (next === undefined || next.role === "user")) {
      yield `input[${i}]: Item '${id}' of type 'reasoning' was provided without its required following item`;
    }
  }
}

/** What the Responses API refuses. */
export function* openaiRefusals(body: RequestFields): Iterable<string> {
  yield* invalidItems(listOf(body.input), body.store !== false);
  if (Number(body.max_output_tokens ?? LEAST_OUTPUT_TOKENS) < LEAST_OUTPUT_TOKENS) {
    yield `max_output_tokens must be at least ${LEAST_OUTPUT_TOKENS}`;
  }
  const functions = listOf(body.tools).filter(({ type }) => type === "function");
  yield* invalidToolNames(
    functions.map(({ name }) => name),
    FUNCTION_NAME,
    [fieldsOf(body.tool_choice).name],
  );
  const rules = [plainObject, resolvable, openaiArrays];
  for (const { name, parameters, strict } of functions) {
    yield* outsideSubset(parameters, `tools.${name}.parameters`, ...rules, ...(strict ? [openaiStrict] : []));
  }
  const { schema, strict } = fieldsOf(fieldsOf(body.text).format);
  yield* outsideSubset(schema, "text.format.schema", ...(strict ? [...rules, openaiStrict] : [resolvable]));
}
