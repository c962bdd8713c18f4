// Each provider takes its own subset of JSON Schema. A form only guides the model: what comes back is checked against
// the user's own schema, in full.
import type { OfferedTool, RequestedCall } from "../../../contracts/agents/model-call.js";
import { type JsonObject, wellFormed } from "../../../contracts/json.js";
import { objectOf, wrapSchema } from "../../../contracts/json-schema/subschemas.js";
import type { ModelName, SdkCallOptions } from "../models/model.js";
import { toGeminiForm, toGeminiParameters } from "./gemini.js";
import { describeInstead, type Form, normalize } from "./normalize.js";
import { isClosedSchema } from "./strict.js";

/** Whose rules a model's schemas must keep to. The model's id comes first, since a gateway passes schemas on. */
function dialectOf({ provider, modelId }: ModelName): "anthropic" | "gemini" | "openai" | undefined {
  if (/claude/i.test(modelId) || /anthropic/.test(provider)) return "anthropic";
  if (/gemini/i.test(modelId) || /^google/.test(provider)) return "gemini";
  return /^openai\//.test(modelId) || /^(openai|azure)|\.responses$/.test(provider) ? "openai" : undefined;
}

/** Anthropic or OpenAI refuses each of these at the root of a tool's schema, or of a reply's. */
const NOT_AT_ROOT = ["anyOf", "oneOf", "allOf", "enum", "not"];

/** Anthropic refuses any other name for an argument, such as `$filter`, though not for a property inside one. */
const ANTHROPIC_NAME = /^[\w.-]{1,64}$/;

function parametersFor(model: ModelName, given: JsonObject): Form {
  const dialect = dialectOf(model);
  const normalized = normalize(given);
  if (dialect === "gemini") return toGeminiParameters(normalized);
  const properties = objectOf(normalized.properties);
  if (dialect === "anthropic" && !Object.keys(properties).every((name) => ANTHROPIC_NAME.test(name))) {
    return { schema: normalize(wrapSchema("input", normalized)), decode: (value) => objectOf(value).input ?? value };
  }
  return { schema: { ...describeInstead(normalized, (keyword) => NOT_AT_ROOT.includes(keyword)), properties } };
}

/** Returns a step's tools as this model takes them. */
export function toolsFor(model: ModelName, tools: OfferedTool[]): SdkCallOptions["tools"] {
  if (tools.length === 0) return undefined;
  return wellFormed(tools).map(({ name, description, schema }) => ({
    type: "function",
    name,
    description,
    inputSchema: parametersFor(model, schema).schema,
    // OpenAI takes a tool for strict unless it is told, and then makes the model invent every optional argument.
    ...(dialectOf(model) === "openai" && { strict: false }),
  }));
}

/** Returns a call with the arguments that its tool's own schema describes, if the model was shown another form. */
export function decodeCall(model: ModelName, tools: OfferedTool[], call: RequestedCall): RequestedCall {
  const tool = tools.find(({ name }) => name === call.name);
  const decode = tool && parametersFor(model, tool.schema).decode;
  try {
    return decode === undefined ? call : { ...call, arguments: JSON.stringify(decode(JSON.parse(call.arguments))) };
  } catch {
    // The workflow tells the model that its arguments are not JSON.
    return call;
  }
}

/** Returns a reply's schema in a form that the provider can enforce, if there is one. The prompt has it regardless. */
export function replyFormFor(model: ModelName, replySchema: JsonObject): JsonObject | undefined {
  const schema = normalize(wellFormed(replySchema));
  if (schema.type !== "object" || NOT_AT_ROOT.some((keyword) => keyword in schema)) return undefined;
  const dialect = dialectOf(model);
  // OpenAI's API, which most others follow, takes any schema outside its strict mode.
  if (dialect === "openai" || dialect === undefined) return schema;
  if (!isClosedSchema(schema)) return undefined;
  if (dialect === "anthropic") return schema;
  const form = toGeminiForm(schema);
  return form.decode === undefined ? form.schema : undefined;
}
