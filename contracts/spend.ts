import type { Usage } from "./envelope.js";

/** Money is counted in whole billionths of a dollar, so that sums are exact. */
export const NANO_PER_USD = 1e9;

export interface Spend {
  nanoUsd: number;
  usage: Usage;
}

export const noSpend = (): Spend => ({ nanoUsd: 0, usage: { input_tokens: 0, output_tokens: 0 } });

export function addSpend(a: Spend, b: Spend): Spend {
  const usage = { ...a.usage };
  for (const key of Object.keys(b.usage) as (keyof Usage)[]) usage[key] = (usage[key] ?? 0) + (b.usage[key] ?? 0);
  return { nanoUsd: a.nanoUsd + b.nanoUsd, usage };
}
