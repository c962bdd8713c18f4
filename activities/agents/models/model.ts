import type { LanguageModel } from "ai";
import type { JsonObject } from "../../../contracts/json.js";
import type { SdkModel } from "../../../definition/agent-config.js";

// Models are called through the AI SDK's provider interface. `streamText` would add retries, tool execution and
// message checks of its own, each of which is the interpreter's to decide.
export type ProviderModel = Extract<LanguageModel, { specificationVersion: "v3" }>;
export type CallOptions = Parameters<ProviderModel["doStream"]>[0];
export type StreamPart =
  Awaited<ReturnType<ProviderModel["doStream"]>>["stream"] extends ReadableStream<infer Part> ? Part : never;

/** A model, with what is peculiar to its provider. One serves one call. */
export interface Model {
  sdk: ProviderModel;
  /** The provider's id in the price list. */
  vendor?: string;
  /** The output limit that a turn starts with, and the largest that is worth asking for. */
  outputTokens: { usual: number; most: number };
  /** It goes on from a trailing assistant message. */
  prefills?: boolean;
  /** The options that make it keep to a schema, if it can. */
  nativeSchema?(
    schema: JsonObject,
    hasTools: boolean,
  ): Pick<CallOptions, "responseFormat" | "providerOptions"> | undefined;
  providerOptions?: CallOptions["providerOptions"];
  /** Its stream has properly ended, although it gave no stop reason. */
  ended?(): boolean;
}

/** For a model whose largest output is not known. Beyond its own, the provider answers with a 400. */
const ANY_OUTPUT = 131_072;

const jsonFormat = (schema: JsonObject): Pick<CallOptions, "responseFormat"> => ({
  responseFormat: { type: "json", schema },
});

/** What is safe to assume of any model. Many cannot call tools while a schema constrains them. */
export function plainModel(sdk: ProviderModel, usual = 4_096): Model {
  return {
    sdk,
    outputTokens: { usual, most: ANY_OUTPUT },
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
    outputTokens: { usual: Math.min(8_192, maxOutputTokens), most: isKnownModel ? maxOutputTokens : ANY_OUTPUT },
    prefills: true,
    // Otherwise the SDK would force a tool of its own on the model, and hide the stop reason.
    nativeSchema: (schema) =>
      supportsStructuredOutput && supportsNativeStructuredOutputSchema(schema) ? jsonFormat(schema) : undefined,
    // Its SDK finishes a stream only at `message_stop`.
    ended: () => true,
  };
}

/** Closes every object, as OpenAI's strict mode demands. Throws for a schema that this would change the sense of. */
function strictly(schema: JsonObject): JsonObject {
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
        return jsonFormat(strictly(schema));
      } catch {
        return { ...jsonFormat(schema), providerOptions: { openai: { ...openai, strictJsonSchema: false } } };
      }
    },
  };
}

/** A model from `perdure.config.ts`. */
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
