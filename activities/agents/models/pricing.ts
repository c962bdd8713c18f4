import type { TokenPrice } from "../../../contracts/agents/adapters.js";
import type { Usage } from "../../../contracts/envelope.js";
import { RunError } from "../../../contracts/errors.js";
import { isRecord } from "../../../contracts/json.js";
import { NANO_PER_USD } from "../../../contracts/spend.js";
import { type AgentConfig, isPrice } from "../../../definition/agent-config.js";
import { type Model, type ProviderOptions, speaksAnthropic } from "./model.js";

/**
 * Returns a call's cost in billionths of a dollar. `input_tokens` includes the tokens read from and written to a cache.
 */
export type Pricing = (usage: Usage) => number;

export function priceUnknown(adapter: string, providerOptions?: ProviderOptions): RunError {
  const when = providerOptions ? " with this step's providerOptions" : "";
  return new RunError(
    "price_unknown",
    `the run has a cap, and "${adapter}" has no known price${when}. State one in perdure.config.ts, in dollars for a ` +
      `million tokens: prices: { ${JSON.stringify(adapter)}: { input: 3, output: 15 } }. A local model may cost 0.`,
  );
}

export function statedPricing({ input, output, cacheRead = input, cacheWrite = input }: TokenPrice): Pricing {
  return ({ input_tokens, output_tokens, cache_read_tokens: read = 0, cache_write_tokens: written = 0 }) => {
    const fresh = input_tokens - read - written;
    const microUsd = fresh * input + read * cacheRead + written * cacheWrite + output_tokens * output;
    return Math.round(microUsd * (NANO_PER_USD / 1e6));
  };
}

/** The options that raise a call's price by an amount that the list does not have, each with the values that do not. */
const SURCHARGES: Record<string, Record<string, unknown[]>> = {
  anthropic: { speed: ["standard"], inferenceGeo: ["global"], fallbacks: [] },
  google: { serviceTier: ["standard", "flex"] },
};

/** At these tiers of OpenAI's, a call costs no more than the standard price. */
const PLAIN_TIERS = ["auto", "default", "flex"];

/** What Anthropic charges for a write to its cache, as a multiple of the price of input. */
const CACHE_WRITE = { usual: 1.25, forAnHour: 2 };

function cachesForAnHour({ anthropic: { cacheControl } = {} }: ProviderOptions = {}): boolean {
  return isRecord(cacheControl) && cacheControl.ttl === "1h";
}

/** Perdure asks for Anthropic's cache by itself, so a user who states a price may not think of what that costs. */
function withCacheWrite(price: TokenPrice, providerOptions: ProviderOptions): TokenPrice {
  const { input, cacheWrite = input * CACHE_WRITE.usual } = price;
  const least = cachesForAnHour(providerOptions) ? input * CACHE_WRITE.forAnHour : 0;
  return { ...price, cacheWrite: Math.max(cacheWrite, least) };
}

async function listedPricing(
  { vendor, sdk }: Model,
  providerOptions: ProviderOptions = {},
): Promise<Pricing | undefined> {
  if (vendor === undefined) return undefined;
  const options = providerOptions[vendor] ?? {};
  const surcharges = Object.entries(SURCHARGES[vendor] ?? {});
  if (surcharges.some(([name, plain]) => options[name] !== undefined && !plain.includes(options[name])))
    return undefined;

  const { calcPrice } = await import("@pydantic/genai-prices");
  const tier = String((vendor === "openai" && options.serviceTier) || "default");
  const forAnHour = vendor === "anthropic" && cachesForAnHour(providerOptions);
  const usd = (usage: Usage, service_tier = tier): number | undefined => {
    const tokens = forAnHour ? { ...usage, cache_write_1h_tokens: usage.cache_write_tokens ?? 0 } : { ...usage };
    return calcPrice(tokens, sdk.modelId, { providerId: vendor, priceContext: { service_tier } })?.total_price;
  };
  // An entry with no price for tokens is unknown, not free. For a tier that it lacks, the list gives the standard price.
  const sample = { input_tokens: 1_000, output_tokens: 1_000 };
  if (!usd(sample) || (!PLAIN_TIERS.includes(tier) && usd(sample) === usd(sample, "default"))) return undefined;
  return (usage) => Math.round((usd(usage) as number) * NANO_PER_USD);
}

/** Returns the config's price, or else the one in the list that ships with `genai-prices`. Nothing is fetched. */
export async function findPricing(
  { prices = {} }: AgentConfig,
  adapter: string,
  model: Model,
  providerOptions?: ProviderOptions,
): Promise<Pricing | undefined> {
  if (!Object.hasOwn(prices, adapter)) return listedPricing(model, providerOptions);
  const stated = prices[adapter];
  if (isPrice(stated) && "input" in stated)
    return statedPricing(speaksAnthropic(model) ? withCacheWrite(stated, providerOptions) : stated);
  throw new RunError(
    "price_unknown",
    `the price of the model "${adapter}" must be { input, output }, in dollars for a million tokens`,
  );
}
