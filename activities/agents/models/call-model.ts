import type { ModelRequest, ModelResult } from "../../../contracts/agents/model-call.js";
import { Transcript } from "../../../storage/transcripts.js";
import type { AttemptContext } from "../../handler.js";
import { type AgentServices, findModel } from "../adapters.js";
import type { LedgerClients } from "../budget/ledger-client.js";
import { affordableTokens } from "../compaction/affordable.js";
import { withUnansweredMarked } from "../compaction/long-results.js";
import { replyWithin } from "../compaction/reply-within.js";
import { summarize } from "../compaction/summarize.js";
import { findWindow } from "../compaction/window.js";
import { findPricing } from "./pricing.js";
import { getReply } from "./reply.js";
import type { Caller } from "./send.js";

/**
 * Makes one attempt at a model call: reads the transcript, reserves under a cap, calls, and settles as it stores the reply.
 */
export async function attemptModelCall(
  request: ModelRequest,
  context: AttemptContext,
  services: AgentServices,
  ledgerClients: LedgerClients,
): Promise<ModelResult> {
  const { adapter, settings } = request;
  const model = await findModel(services, adapter);
  const pricing = await findPricing(services.config, adapter, model, settings?.providerOptions);
  const said = request.compact === undefined ? request.said : withUnansweredMarked(request.said);
  const transcript = await Transcript.open(context.storage, request.transcript, said);
  const caller: Caller = { ...context, request, model, pricing, ledgerClients, settlements: [] };
  try {
    if (request.compact === undefined) return await getReply(caller, transcript);
    const window = await findWindow(services.config, adapter, model);
    const compact = { ...request.compact, affordable: affordableTokens(request, transcript.entries, pricing) };
    if (request.summarize !== undefined) return await summarize(caller, transcript, request.summarize, compact, window);
    return await replyWithin(caller, transcript, compact, window);
  } finally {
    // If the worker dies before this, the attempt is lost, and its step settles it.
    await Promise.all(caller.settlements);
  }
}
