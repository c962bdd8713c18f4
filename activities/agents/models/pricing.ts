import type { TokenPrice } from "../../../contracts/agents/adapters.js";
import type { Usage } from "../../../contracts/envelope.js";
import { RunError } from "../../../contracts/errors.js";
import { NANO_PER_USD } from "../../../contracts/spend.js";
import { type AgentConfig, isPrice } from "../../../definition/agent-config.js";
import type { Model } from "./model.js";

/**
 * Returns a call's cost in billionths of a dollar. `input_tokens` includes the tokens read from and written to a cache.
 */
export type Pricing = (usage: Usage) => number;

export function priceUnknown(adapter: string): RunError {
  return new RunError(
    "price_unknown",
    `the run has a cap, and "${adapter}" has no known price. State one in perdure.config.ts, in dollars for a ` +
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

/** Returns the config's price, or else the one in the list that ships with `genai-prices`. Nothing is fetched. */
export async function findPricing(
  { prices = {} }: AgentConfig,
  adapter: string,
  { vendor, sdk }: Model,
): Promise<Pricing | undefined> {
  if (Object.hasOwn(prices, adapter)) {
    const stated = prices[adapter];
    if (isPrice(stated) && "input" in stated) return statedPricing(stated);
    throw new RunError(
      "price_unknown",
      `the price of the model "${adapter}" must be { input, output }, in dollars for a million tokens`,
    );
  }
  if (vendor === undefined) return undefined;
  const { calcPrice } = await import("@pydantic/genai-prices");
  const usd = (usage: Usage): number | undefined =>
    calcPrice({ ...usage }, sdk.modelId, { providerId: vendor })?.total_price;
  // An entry with no price for tokens is unknown, not free.
  if (!usd({ input_tokens: 1_000, output_tokens: 1_000 })) return undefined;
  return (usage) => Math.round((usd(usage) as number) * NANO_PER_USD);
}
