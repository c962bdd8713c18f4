import type { LanguageModel } from "ai";
import type { JsonObject } from "../../../contracts/json.js";
import type { SdkModel } from "../../../definition/agent-config.js";
import { toStrictSchema } from "../schemas/strict.js";

// Models are called through the AI SDK's provider interface. `streamText` would add retries, tool execution and
// message checks of its own, each of which is the interpreter's to decide.
export type ProviderModel = Extract<LanguageModel, { specificationVersion: "v3" }>;
export type SdkCallOptions = Parameters<ProviderModel["doStream"]>[0];
export type ProviderOptions = SdkCallOptions["providerOptions"];
export type PromptMessage = SdkCallOptions["prompt"][number];
export type PromptPart = Exclude<PromptMessage["content"], string>[number];
export type StreamPart =
  Awaited<ReturnType<ProviderModel["doStream"]>>["stream"] extends ReadableStream<infer Part> ? Part : never;

/** The names by which a model's rules are recognised. */
export type ModelName = Pick<ProviderModel, "provider" | "modelId">;

/** An AI SDK model, with what is peculiar to its provider. A new one is made for each call. */
export interface Model {
  sdk: ProviderModel;
  /** The provider's id in the price list. */
  vendor?: string;
  /** The output limit that a turn starts with, and the largest that is worth asking for. */
  outputTokens: { usual: number; most: number };
  /** The model can continue a prompt that ends in an assistant message. */
  prefills?: boolean;
  /** The model refuses a request that obliges it to call a tool. */
  unforceable?: boolean;
  /** The model has a stop reason of its own for a full context window. */
  namesFullContext?: boolean;
  /** Returns the options that make the model keep to a schema, or `undefined` if it cannot. */
  nativeSchema?(
    schema: JsonObject,
    hasTools: boolean,
  ): Pick<SdkCallOptions, "responseFormat" | "providerOptions"> | undefined;
  providerOptions?: ProviderOptions;
  /** Whether a stream that gave no stop reason has nevertheless reached its proper end. */
  ended?(): boolean;
}

/** Whether a model is called by Anthropic's protocol, as it also is on Vertex and Bedrock. */
export const speaksAnthropic = ({ sdk }: Model): boolean => sdk.provider.includes("anthropic");

/** The largest output limit to ask of a model whose own is not known. If it is too high, the provider answers 400. */
const OUTPUT_CAP = 131_072;

const jsonFormat = (schema: JsonObject): Pick<SdkCallOptions, "responseFormat"> => ({
  responseFormat: { type: "json", schema },
});

/** Describes a model by what is safe to assume of any. Many cannot call tools while a schema constrains them. */
export function plainModel(sdk: ProviderModel, usual = 4_096): Model {
  return {
    sdk,
    outputTokens: { usual, most: OUTPUT_CAP },
    nativeSchema: (schema, hasTools) => (hasTools ? undefined : jsonFormat(schema)),
  };
}

/** Claude 4.6 and later. Any other model that refuses one is found out by its 400. */
const REFUSES_PREFILL = /claude-[a-z]+-(4[-.][6-9]|[5-9])(?!\d)/;

export async function anthropicModel(sdk: ProviderModel): Promise<Model> {
  const { getModelCapabilities, supportsNativeStructuredOutputSchema } = await import(
    "../../../internals/anthropic-capabilities.js"
  );
  const { maxOutputTokens, supportsStructuredOutput, isKnownModel, rejectsForcedToolUse } = getModelCapabilities(
    sdk.modelId,
  );
  return {
    sdk,
    vendor: "anthropic",
    outputTokens: { usual: Math.min(8_192, maxOutputTokens), most: isKnownModel ? maxOutputTokens : OUTPUT_CAP },
    prefills: !REFUSES_PREFILL.test(sdk.modelId),
    unforceable: rejectsForcedToolUse,
    // Ollama and others serve their own models by this protocol too.
    namesFullContext: sdk.modelId.includes("claude"),
    // Otherwise the SDK would force a tool of its own on the model, and hide the stop reason.
    nativeSchema: (schema) =>
      supportsStructuredOutput && supportsNativeStructuredOutputSchema(schema) ? jsonFormat(schema) : undefined,
    // Anthropic's SDK emits `finish` only at `message_stop`, so a stream that has one is whole.
    ended: () => true,
  };
}

/** OpenAI's and Azure's packages hold a schema to strict mode unless they are told not to, and many do not fit it. */
function openaiFormat(schema: JsonObject, openai: JsonObject = {}): ReturnType<NonNullable<Model["nativeSchema"]>> {
  const strict = toStrictSchema(schema);
  if (strict !== undefined) return jsonFormat(strict);
  return { ...jsonFormat(schema), providerOptions: { openai: { ...openai, strictJsonSchema: false } } };
}

export function openaiModel(sdk: ProviderModel): Model {
  // Nothing is stored with OpenAI, so that a transcript is whole by itself and outlasts their retention.
  const openai = { store: false };
  return {
    ...plainModel(sdk, 8_192),
    vendor: "openai",
    providerOptions: { openai },
    nativeSchema: (schema) => openaiFormat(schema, openai),
  };
}

/** Describes a model that was given in `perdure.config.ts`. */
export async function configuredModel(given: SdkModel): Promise<Model> {
  const sdk = given as ProviderModel;
  if (given.provider === "anthropic.messages") return anthropicModel(sdk);
  if (given.provider === "openai.responses") return openaiModel(sdk);
  const [vendor] = given.provider.split(".");
  const model = { ...plainModel(sdk), vendor };
  if (vendor !== "openai" && vendor !== "azure") return model;
  // `openai.chat` is also how many reach a compatible server, which may not call tools under a schema.
  return { ...model, nativeSchema: (schema, hasTools) => (hasTools ? undefined : openaiFormat(schema)) };
}
