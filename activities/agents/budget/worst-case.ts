import { MODEL_UNAVAILABLE, type ModelRequest } from "../../../contracts/agents/model-call.js";
import { isRecord } from "../../../contracts/json.js";
import { FaultError } from "../../handler.js";
import type { Model, SdkCallOptions } from "../models/model.js";
import type { CallPlan } from "../models/plan.js";
import type { Pricing } from "../models/pricing.js";
import { countTokens } from "./count-tokens.js";
import type { ReservationRequest } from "./reserve.js";
import type { InputBound } from "./worst-input.js";

/** Anthropic says that its count may differ from the bill by a small amount, and does not say by how much. */
const withMargin = (counted: number): number => Math.ceil(counted * 1.02) + 128;

/** What Anthropic's package asks for when thinking is enabled with no budget. */
const DEFAULT_THINKING_TOKENS = 1_024;

const BUILT_IN_VENDORS = ["anthropic", "openai", "google"];

/** Finds `thinking.budgetTokens`, `thinkingConfig.thinkingBudget`, and their like in other providers' options. */
function budgetsIn(options: unknown): number[] {
  if (!isRecord(options)) return [];
  const own = Object.entries(options).flatMap(([key, value]) =>
    typeof value === "number" && /^(budget_?tokens|thinking_?budget)$/i.test(key) ? [value] : budgetsIn(value),
  );
  return own.length === 0 && options.type === "enabled" ? [DEFAULT_THINKING_TOKENS] : own;
}

/** A thinking budget comes on top of the output limit. Options that are plainly a fallback's do not count. */
function thinkingTokens({ providerOptions = {} }: SdkCallOptions, { sdk, vendor = "" }: Model): number {
  const isAnothers = (name: string): boolean =>
    !sdk.provider.includes(name) && BUILT_IN_VENDORS.includes(name) && BUILT_IN_VENDORS.includes(vendor);
  return Math.max(
    0,
    ...Object.entries(providerOptions).flatMap(([name, options]) => (isAnothers(name) ? [] : budgetsIn(options))),
  );
}

interface PricedCall {
  request: ModelRequest;
  model: Model;
  plan: CallPlan;
  pricing: Pricing;
  signal: AbortSignal;
}

/** Describes the most that a call can cost, for its reservation. */
export function worstCaseOf(
  { request, model, plan, pricing, signal }: PricedCall,
  bound: InputBound,
): Omit<ReservationRequest, "budget" | "id"> {
  const { adapter, attempt, timeoutMs } = request;
  const thinking = thinkingTokens(plan.options, model);
  return {
    timeoutMs,
    input: bound.most,
    most: plan.most,
    least: plan.least,
    worstCost(input_tokens, outputLimit) {
      const usage = { input_tokens, output_tokens: outputLimit + thinking };
      // Writing to a provider's cache costs more than plain input, and some providers do it without being asked.
      return Math.max(pricing(usage), pricing({ ...usage, cache_write_tokens: input_tokens }));
    },
    async countInput(decisive) {
      const count = await countTokens(model.sdk, { ...plan.options, maxOutputTokens: plan.most }, signal);
      if (count.tokens !== undefined) {
        if (count.tokens < bound.least) return bound.most;
        // A count above the bound shows that an allowance for files was too low.
        return count.tokens > bound.most ? withMargin(count.tokens) : Math.min(withMargin(count.tokens), bound.most);
      }
      // One busy moment should not end a run. Later attempts do without, since some gateways always answer so.
      if (!(count.busy && decisive && attempt === 1)) return bound.most;
      const message = `"${adapter}" was not available to count the tokens of a call, which does not fit the cap uncounted`;
      throw new FaultError({ code: MODEL_UNAVAILABLE, message, retryable: "yes" });
    },
  };
}
