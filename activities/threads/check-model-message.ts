import type { ModelMessage } from "ai";
import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { describeValue, listChoices } from "../../contracts/text.js";

/** By role, for an error to list. The AI SDK's schemas decide what is valid. */
const CONTENT = {
  system: "a string",
  user: "a string, or a list of { type: 'text', text }, { type: 'image', image } and { type: 'file', data, mediaType }",
  assistant:
    "a string, or a list of { type: 'text' or 'reasoning', text } and { type: 'tool-call', toolCallId, toolName, input }",
  tool: "a list of { type: 'tool-result', toolCallId, toolName, output: { type, value } }",
};

/** Returns a message in the AI SDK's shape, or throws an error that names the part that is not. */
export async function checkModelMessage(given: unknown, field: string): Promise<ModelMessage> {
  // This is imported lazily, since most workers never need it.
  const { modelMessageSchema } = await import("ai");
  const { data } = modelMessageSchema.safeParse(given);
  if (data !== undefined) return data;

  const invalid = (problem: string): RunError => new RunError("input_invalid", `${field}${problem}`);
  if (!isRecord(given)) throw invalid(` must be { role, content }, not ${describeValue(given)}`);
  const { role, content } = given;
  const wanted = Object.entries(CONTENT).find(([name]) => name === role)?.[1];
  if (wanted === undefined)
    throw invalid(`.role is ${describeValue(role)}. Roles: ${listChoices(Object.keys(CONTENT))}.`);
  if (content === undefined && "parts" in given)
    throw invalid(` has "parts", as a UIMessage does. Convert such messages with the AI SDK's convertToModelMessages.`);

  const fits = (part: unknown): boolean => modelMessageSchema.safeParse({ role, content: part }).success;
  if (fits(content)) throw invalid(".providerOptions must have an object of JSON for each provider");
  const index = Array.isArray(content) && role !== "system" ? content.findIndex((part) => !fits([part])) : -1;
  const what = index < 0 ? `.content is ${describeValue(content)}` : `.content[${index}] is not a valid part`;
  throw invalid(`${what}. The content of a message of the role "${role}" is ${wanted}.`);
}
