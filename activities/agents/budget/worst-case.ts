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

/**
 * The options that allow more output: a thinking budget, such as `thinking.budgetTokens` or OpenRouter's
 * `reasoning.max_tokens`, or a limit such as `max_completion_tokens`, which takes the place of Perdure's.
 */
const ALLOWS_OUTPUT = /^(budget_?tokens|(thinking|token)_?budget|max_?(completion_?|output_?)?tokens)$/i;

function outputAllowedBy(options: unknown): number {
  if (!isRecord(options)) return 0;
  let tokens = 0;
  for (const [key, value] of Object.entries(options)) {
    // To Gemini, -1 means a budget of its own choosing, within the output limit.
    tokens += typeof value === "number" && ALLOWS_OUTPUT.test(key) ? Math.max(value, 0) : outputAllowedBy(value);
  }
  return tokens === 0 && options.type === "enabled" ? DEFAULT_THINKING_TOKENS : tokens;
}

/** Returns how far a reply may run past its output limit. Options that are plainly a fallback's do not count. */
function extraOutput({ providerOptions = {} }: SdkCallOptions, { sdk, vendor = "" }: Model): number {
  const isAnothers = (name: string): boolean =>
    !sdk.provider.includes(name) && BUILT_IN_VENDORS.includes(name) && BUILT_IN_VENDORS.includes(vendor);
  return Math.max(
    0,
    ...Object.entries(providerOptions).flatMap(([name, options]) => (isAnothers(name) ? [] : outputAllowedBy(options))),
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
): Omit<ReservationRequest, "id"> {
  const { adapter, attempt, timeoutMs } = request;
  const extra = extraOutput(plan.options, model);
  return {
    timeoutMs,
    input: bound.most,
    most: plan.most,
    least: plan.least,
    worstCost(input_tokens, outputLimit) {
      const usage = { input_tokens, output_tokens: outputLimit + extra };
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
