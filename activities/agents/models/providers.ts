import { RunError } from "../../../contracts/errors.js";
import { anthropicModel, type Model, openaiModel, plainModel } from "./model.js";
import { watchForDone } from "./transport.js";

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

async function anthropic(modelId: string): Promise<Model> {
  const authToken = optional("ANTHROPIC_API_KEY") ? undefined : optional("ANTHROPIC_AUTH_TOKEN");
  const key = authToken === undefined ? { apiKey: required("ANTHROPIC_API_KEY") } : { authToken };
  const baseURL = versioned(baseUrl("ANTHROPIC_BASE_URL"), "v1");
  const { createAnthropic } = await import("@ai-sdk/anthropic");
  return anthropicModel(createAnthropic({ ...key, baseURL })(modelId));
}

async function openai(modelId: string): Promise<Model> {
  const settings = { apiKey: required("OPENAI_API_KEY"), baseURL: baseUrl("OPENAI_BASE_URL") };
  const { createOpenAI } = await import("@ai-sdk/openai");
  return openaiModel(createOpenAI(settings)(modelId));
}

async function google(modelId: string): Promise<Model> {
  const apiKey = required("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY");
  const baseURL = versioned(baseUrl("GOOGLE_GENERATIVE_AI_BASE_URL") ?? baseUrl("GOOGLE_GEMINI_BASE_URL"), "v1beta");
  const { createGoogleGenerativeAI } = await import("@ai-sdk/google");
  const sdk = createGoogleGenerativeAI({ apiKey, baseURL })(modelId);
  return { ...plainModel(sdk, 8_192), vendor: "google" };
}

/** This model has no `vendor`: a server may give any model any name, so only the config can say what it costs. */
async function openaiCompatible(modelId: string): Promise<Model> {
  const baseURL = baseUrl("OPENAI_COMPATIBLE_BASE_URL", required) as string;
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  const { fetch, ended } = watchForDone();
  const provider = createOpenAICompatible({
    name: "openaiCompatible",
    baseURL,
    apiKey: optional("OPENAI_COMPATIBLE_API_KEY"),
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
export const providers: ReadonlyMap<string, (modelId: string) => Promise<Model>> = new Map([
  ["anthropic", anthropic],
  ["openai", openai],
  ["google", google],
  ["openai-compatible", openaiCompatible],
]);
