import { RunError } from "../../../contracts/errors.js";
import { anthropicModel, type Model, openaiModel, plainModel } from "./model.js";
import { watchForDone } from "./transport.js";

/** Where a model's requests go in place of its provider, whose variables are then not read. */
export type Endpoint = { baseURL: string; apiKey: string; fetch: typeof fetch };

// Each provider's package is imported when a step first names it, so that a run with no agent loads none.

const optional = (name: string): string | undefined => process.env[name]?.trim() || undefined;

function required(name: string, ...alternatives: string[]): string {
  const value = [name, ...alternatives].map(optional).find(Boolean);
  if (value === undefined) throw new RunError("no_route", `${name} is not set. Set it where the worker runs.`);
  return value;
}

function baseUrl(name: string, read: (name: string) => string | undefined = optional): string | undefined {
  const url = read(name);
  if (url === undefined || (URL.canParse(url) && /^https?:\/\/[^@/]+(\/|$)/i.test(url))) return url;
  throw new RunError(
    "no_route",
    `${name} must be an http or https URL without a password, as http://localhost:11434/v1 is.`,
  );
}

/** The providers' own SDKs take a base URL without the API's version, and the AI SDK one with it. Both will do. */
const versioned = (url: string | undefined, version: string): string | undefined =>
  url !== undefined && new URL(url).pathname === "/" ? new URL(version, url).href : url;

function anthropicSettings(): { apiKey?: string; authToken?: string; baseURL?: string } {
  const authToken = optional("ANTHROPIC_API_KEY") ? undefined : optional("ANTHROPIC_AUTH_TOKEN");
  const key = authToken === undefined ? { apiKey: required("ANTHROPIC_API_KEY") } : { authToken };
  return { ...key, baseURL: versioned(baseUrl("ANTHROPIC_BASE_URL"), "v1") };
}

async function anthropic(modelId: string, endpoint?: Endpoint): Promise<Model> {
  const settings = endpoint ?? anthropicSettings();
  const { createAnthropic } = await import("@ai-sdk/anthropic");
  return anthropicModel(createAnthropic(settings)(modelId));
}

async function openai(modelId: string, endpoint?: Endpoint): Promise<Model> {
  const settings = endpoint ?? { apiKey: required("OPENAI_API_KEY"), baseURL: baseUrl("OPENAI_BASE_URL") };
  const { createOpenAI } = await import("@ai-sdk/openai");
  return openaiModel(createOpenAI(settings)(modelId));
}

async function google(modelId: string, endpoint?: Endpoint): Promise<Model> {
  const settings = endpoint ?? {
    apiKey: required("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"),
    baseURL: versioned(baseUrl("GOOGLE_GENERATIVE_AI_BASE_URL") ?? baseUrl("GOOGLE_GEMINI_BASE_URL"), "v1beta"),
  };
  const { createGoogleGenerativeAI } = await import("@ai-sdk/google");
  const sdk = createGoogleGenerativeAI(settings)(modelId);
  return { ...plainModel(sdk, 8_192), vendor: "google" };
}

/** This model has no `vendor`: a server may give any model any name, so only the config can say what it costs. */
async function openaiCompatible(modelId: string, endpoint?: Endpoint): Promise<Model> {
  const { baseURL, apiKey } = endpoint ?? {
    baseURL: baseUrl("OPENAI_COMPATIBLE_BASE_URL", required) as string,
    apiKey: optional("OPENAI_COMPATIBLE_API_KEY"),
  };
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  const { fetch, ended } = watchForDone(endpoint?.fetch);
  const provider = createOpenAICompatible({
    name: "openaiCompatible",
    baseURL,
    apiKey,
    includeUsage: true,
    supportsStructuredOutputs: true,
    fetch,
  });
  return {
    ...plainModel(provider(modelId)),
    ended,
    providerOptions: { openaiCompatible: { strictJsonSchema: false } },
  };
}

/** The built-in providers, by the prefix of an adapter's name. */
export const providers: ReadonlyMap<string, (modelId: string, endpoint?: Endpoint) => Promise<Model>> = new Map([
  ["anthropic", anthropic],
  ["openai", openai],
  ["google", google],
  ["openai-compatible", openaiCompatible],
]);
