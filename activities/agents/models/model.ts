import type { LanguageModel } from "ai";
import type { JsonObject } from "../../../contracts/json.js";
import type { SdkModel } from "../../../definition/agent-config.js";

// Models are called through the AI SDK's provider interface. `streamText` would add retries, tool execution and
// message checks of its own, each of which is the interpreter's to decide.
export type ProviderModel = Extract<LanguageModel, { specificationVersion: "v3" }>;
export type SdkCallOptions = Parameters<ProviderModel["doStream"]>[0];
export type StreamPart =
  Awaited<ReturnType<ProviderModel["doStream"]>>["stream"] extends ReadableStream<infer Part> ? Part : never;

/** An AI SDK model, with what is peculiar to its provider. A new one is made for each call. */
export interface Model {
  sdk: ProviderModel;
  /** The provider's id in the price list. */
  vendor?: string;
  /** The output limit that a turn starts with, and the largest that is worth asking for. */
  outputTokens: { usual: number; most: number };
  /** The model can continue a prompt that ends in an assistant message. */
  prefills?: boolean;
  /** Returns the options that make the model keep to a schema, or `undefined` if it cannot. */
  nativeSchema?(
    schema: JsonObject,
    hasTools: boolean,
  ): Pick<SdkCallOptions, "responseFormat" | "providerOptions"> | undefined;
  providerOptions?: SdkCallOptions["providerOptions"];
  /** Whether a stream that gave no stop reason has nevertheless reached its proper end. */
  ended?(): boolean;
}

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

export async function anthropicModel(sdk: ProviderModel): Promise<Model> {
  const { getModelCapabilities, supportsNativeStructuredOutputSchema } = await import(
    "../../../internals/anthropic-capabilities.js"
  );
  const { maxOutputTokens, supportsStructuredOutput, isKnownModel } = getModelCapabilities(sdk.modelId);
  return {
    sdk,
    vendor: "anthropic",
    outputTokens: { usual: Math.min(8_192, maxOutputTokens), most: isKnownModel ? maxOutputTokens : OUTPUT_CAP },
    prefills: true,
    // Otherwise the SDK would force a tool of its own on the model, and hide the stop reason.
    nativeSchema: (schema) =>
      supportsStructuredOutput && supportsNativeStructuredOutputSchema(schema) ? jsonFormat(schema) : undefined,
    // Anthropic's SDK emits `finish` only at `message_stop`, so a stream that has one is whole.
    ended: () => true,
  };
}

/** Forbids extra properties in every object, as OpenAI's strict mode demands. Throws if that changes the meaning. */
function toStrictSchema(schema: JsonObject): JsonObject {
  return JSON.parse(JSON.stringify(schema), (_key, node) => {
    if (node?.type !== "object") return node;
    const loose = node.additionalProperties || Object.keys(node.properties).length !== (node.required?.length ?? 0);
    if (loose) throw new Error("not strict");
    return { ...node, additionalProperties: false };
  });
}

export function openaiModel(sdk: ProviderModel): Model {
  // Nothing is stored with OpenAI, so that a transcript is whole by itself and outlasts their retention.
  const openai = { store: false };
  return {
    ...plainModel(sdk, 8_192),
    vendor: "openai",
    providerOptions: { openai },
    nativeSchema(schema) {
      try {
        return jsonFormat(toStrictSchema(schema));
      } catch {
        return { ...jsonFormat(schema), providerOptions: { openai: { ...openai, strictJsonSchema: false } } };
      }
    },
  };
}

/** Describes a model that was given in `perdure.config.ts`. */
export async function configuredModel(given: SdkModel): Promise<Model> {
  let sdk = given as ProviderModel;
  if (given.specificationVersion === "v2") {
    const { wrapProvider } = await import("ai");
    const provider = { languageModel: () => given } as never;
    sdk = wrapProvider({ provider, languageModelMiddleware: [] }).languageModel(given.modelId);
  }
  if (given.provider === "anthropic.messages") return anthropicModel(sdk);
  if (given.provider === "openai.responses") return openaiModel(sdk);
  return { ...plainModel(sdk), vendor: given.provider.split(".")[0] };
}
