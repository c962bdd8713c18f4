import { isRecord, type JsonObject } from "../../../contracts/json.js";
import { requestOf } from "../../../internals/ai-sdk-request.js";
import type { ProviderModel, SdkCallOptions } from "../models/model.js";
import { callable } from "../models/specifications.js";

const TIMEOUT_MS = 20_000;

/** How a request to generate becomes a request to count its input. */
interface Counting {
  url(url: string): string;
  body(body: JsonObject, url: string): JsonObject;
  /** The answer's field that has the count. */
  field: string;
}

/** Anthropic and OpenAI refuse the fields that are only about generating. */
const only =
  (...fields: string[]): Counting["body"] =>
  (body) =>
    Object.fromEntries(
      Object.entries(body).filter(([field]) => ["model", "tools", "tool_choice", ...fields].includes(field)),
    );

/** By the AI SDK's name for the provider. All three count for free. */
const countings = new Map<string, Counting>([
  [
    "anthropic.messages",
    {
      url: (url) => `${url}/count_tokens`,
      body: only("system", "messages", "thinking", "output_config", "context_management", "mcp_servers"),
      field: "input_tokens",
    },
  ],
  [
    "openai.responses",
    {
      url: (url) => `${url}/input_tokens`,
      body: only("instructions", "input", "text", "reasoning", "conversation", "previous_response_id"),
      field: "input_tokens",
    },
  ],
  [
    "google.generative-ai",
    {
      url: (url) => url.replace(/:streamGenerateContent.*/, ":countTokens"),
      body: (body, url) => ({
        generateContentRequest: { ...body, model: `models/${/([^/]+):stream/.exec(url)?.[1]}` },
      }),
      field: "totalTokens",
    },
  ],
]);

/** `busy` means that asking again may help. */
export type Count = { tokens: number } | { tokens?: undefined; busy?: true };

/** Asks a model's provider how many input tokens a call has. Many cannot say, and nor can most gateways. */
export async function countTokens(sdk: ProviderModel, options: SdkCallOptions, signal: AbortSignal): Promise<Count> {
  const counting = countings.get(sdk.provider);
  if (counting === undefined) return {};
  const request = await requestOf(sdk, (copy, abortSignal) => callable(copy).doStream({ ...options, abortSignal }));
  if (request === undefined) return {};
  const { url, headers, body, fetch } = request;
  try {
    const response = await fetch(counting.url(url), {
      method: "POST",
      headers,
      body: JSON.stringify(counting.body(JSON.parse(body), url)),
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    const answer = await response.json().catch(() => undefined);
    const tokens = isRecord(answer) ? answer[counting.field] : undefined;
    if (response.ok && typeof tokens === "number") return { tokens };
    return response.status === 429 || response.status >= 500 ? { busy: true } : {};
  } catch {
    signal.throwIfAborted();
    return { busy: true };
  }
}
