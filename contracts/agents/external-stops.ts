import { afterResponse, keptRawReason, type Next, stopReasonOf } from "./stop-reasons.js";

/** ACP's word for an agent that has spent its own allowance of model calls, and would have gone on. */
const OUT_OF_REQUESTS = "max_turn_requests";

/**
 * Decides what follows a turn that an agent took by itself. Only a new user message would make it go on, and none is
 * ever made up, so it has no continuations to spend.
 */
export function afterExternalTurn(raw: string | undefined): Next {
  const reason = raw === undefined ? undefined : raw === OUT_OF_REQUESTS ? "pause" : stopReasonOf(raw);
  if (reason === "max_tokens") return { reason, action: "fail", code: "output_truncated" };
  return afterResponse({ reason, raw: keptRawReason(raw), calls: 0, continuations: 0, maxContinuations: 0 });
}
