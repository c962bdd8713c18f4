// A conversation outlives its runs, and each run has the same cap. If it grew as far as the window allows, there would come a
// turn whose first request the cap refuses, and so it would every later one. So under a cap it is kept to what that affords.
import type { ModelRequest } from "../../../contracts/agents/model-call.js";
import type { Entry } from "../../../storage/transcripts.js";
import type { Pricing } from "../models/pricing.js";
import { fixedTokens } from "./size.js";

/** The share of the cap that one request's input may cost. A summariser's worst case, of a token for each byte, then fits. */
const CAP_SHARE = 0.2;

/** However low the cap is, messages have this much room. With less, summaries would cost more than they save. */
const LEAST_ROOM_TOKENS = 8_000;

/** Returns how many tokens a request may have under the run's cap, if it has one. */
export function affordableTokens(request: ModelRequest, entries: Entry[], pricing?: Pricing): number | undefined {
  const cap = request.reservation?.budget?.cap;
  if (cap === undefined || pricing === undefined) return undefined;
  const least = fixedTokens(request, entries) + LEAST_ROOM_TOKENS;
  const costOfLeast = pricing({ input_tokens: least, output_tokens: 0 });
  return costOfLeast > 0 ? Math.max(least, Math.floor((least * cap * CAP_SHARE) / costOfLeast)) : undefined;
}
