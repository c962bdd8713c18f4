import type { Deferred, Generated, ModelRequest } from "../../../contracts/agents/model-call.js";
import { type AssistantMessage, joined, type MessageSpend, textOf } from "../../../contracts/agents/transcript.js";
import type { Json } from "../../../contracts/json.js";
import { noSpend, type Spend } from "../../../contracts/spend.js";
import { apiKeysOf } from "../../../internals/ai-sdk-keys.js";
import { Transcript } from "../../../storage/transcripts.js";
import { withDeadline } from "../../deadline.js";
import { type AttemptContext, FaultError } from "../../handler.js";
import { type AgentServices, findModel } from "../adapters.js";
import type { LedgerClients } from "../budget/ledger-client.js";
import { type Reservation, reserve } from "../budget/reserve.js";
import { worstCaseOf } from "../budget/worst-case.js";
import { boundInput } from "../budget/worst-input.js";
import { decodeCall } from "../schemas/forms.js";
import type { OnText } from "./answer-text.js";
import { classifyFailure } from "./faults.js";
import type { Model } from "./model.js";
import type { CallName } from "./observer.js";
import { type CallPlan, planCall } from "./plan.js";
import { findPricing, type Pricing, priceUnknown } from "./pricing.js";
import { type ModelResponse, readStream } from "./read-stream.js";
import { unusableReply } from "./unusable-reply.js";

interface Call extends AttemptContext {
  request: ModelRequest;
  model: Model;
  pricing?: Pricing;
  transcript: Transcript;
  plan: CallPlan;
  asked?: AssistantMessage["asked"];
}

/** Sends the request to the provider; no other function does. It settles the reservation however the call ends. */
async function send(
  call: Call,
  limit: number,
  reservation?: Reservation,
): Promise<{ response: ModelResponse; spend: Spend }> {
  const { request, model, pricing, plan, signal, observeModel, watch } = call;
  const { run, step, adapter, turn, generation, attempt, timeoutMs } = request;
  const name: CallName = { run, step, adapter, turn, generation, attempt };
  const { provider, modelId } = model.sdk;
  const replaces = plan.continued === undefined && call.transcript.messages.at(-1)?.role === "assistant";
  const observer = observeModel?.({ ...name, provider, model: modelId, replaces });
  const charge = async (cost: number | undefined): Promise<number> => (await reservation?.settle(cost)) ?? cost ?? 0;

  let text = "";
  const onText: OnText = (delta, anew) => {
    text = anew ? delta : text + delta;
    observer?.text(delta, anew);
  };
  const continues = plan.continued !== undefined;
  // The text is for the session to keep should the turn fail. A failure to store it must not hide the call's own fault.
  const saveText = async (spend: MessageSpend): Promise<Json | undefined> => {
    if (text.trim() === "") return undefined;
    const parts = [{ type: "text", text } as const];
    const reply = { role: "assistant", adapter, parts, limit, unfinished: "text", spend } as const;
    return call.transcript.saveWith({ ...reply, continues: continues || undefined }).catch(() => undefined);
  };
  let sent = false;
  let response: ModelResponse;
  try {
    const what = `a call of "${adapter}"`;
    response = await withDeadline({ what, timeoutMs, outer: signal, watch }, async (abortSignal) => {
      sent = true;
      const options = { ...plan.options, maxOutputTokens: limit, includeRawChunks: true, abortSignal };
      return readStream((await model.sdk.doStream(options)).stream, model, onText, continues);
    });
  } catch (error) {
    const { fault, free } = classifyFailure(error, adapter, plan, await apiKeysOf(model.sdk));
    const spend = { ...noSpend(), nanoUsd: await charge(free || !sent ? 0 : undefined) };
    observer?.end({ fault, spend });
    throw new FaultError(Object.assign(fault, { spend, transcript: await saveText(spend) }));
  }
  const { usage, reason, raw } = response;
  const spend = { usage: usage ?? noSpend().usage, nanoUsd: await charge(usage && pricing?.(usage)) };
  const fault = unusableReply(response, { adapter, model, limit, messages: call.transcript.messages, continues });
  observer?.end(fault === undefined ? { reason, raw, spend } : { fault, spend });
  if (fault === undefined) return { response, spend };
  const unpriced = !pricing || undefined;
  throw new FaultError(Object.assign(fault, { spend, transcript: await saveText({ ...spend, unpriced }), unpriced }));
}

function replyOf(
  { parts, reason, cutCall, usage }: ModelResponse,
  { request, plan, asked }: Call,
  limit: number,
): AssistantMessage {
  const reply: AssistantMessage = {
    role: "assistant",
    adapter: request.adapter,
    parts,
    limit,
    continues: plan.continued && true,
    binding: plan.binding,
    tokens: usage && { input: usage.input_tokens, output: usage.output_tokens },
    asked,
  };
  if (parts.some(({ type }) => type === "call")) return reply;
  if (reason === "pause") return { ...reply, unfinished: "paused" };
  return reason === "max_tokens" ? { ...reply, unfinished: cutCall ? "call" : "text" } : reply;
}

async function generate(call: Call, reservation?: Reservation): Promise<Generated> {
  const { request, model, plan, pricing, transcript } = call;
  const limit = reservation?.outputLimit ?? plan.most;
  const { response, spend } = await send(call, limit, reservation);
  const reply = replyOf(response, call, limit);
  const calls = reply.parts.flatMap((part) =>
    part.type === "call" ? [{ id: part.id, name: part.name, arguments: part.arguments }] : [],
  );
  const goesOn = (calls.length > 0 && !request.wantsText) || reply.unfinished !== undefined;
  const unpriced = pricing === undefined || (response.usage === undefined && reservation === undefined) || undefined;
  return {
    transcript: await transcript.saveWith({ ...reply, spend: { ...spend, unpriced } }),
    text: goesOn ? "" : textOf(plan.continued === undefined ? reply : joined(plan.continued, reply)),
    calls: calls.map((each) => decodeCall(model.sdk, request.tools, each)),
    reason: response.reason,
    raw: response.raw,
    warnings: request.settings && response.warnings?.map((warning) => `"${request.adapter}": ${warning}`),
    outputLimit: plan.most,
    spend,
    unpriced,
  };
}

/**
 * Makes one attempt at a model call: reads the transcript, reserves under a cap, calls, settles, and stores the reply.
 */
export async function attemptModelCall(
  request: ModelRequest,
  context: AttemptContext,
  services: AgentServices,
  ledgerClients: LedgerClients,
): Promise<Generated | Deferred> {
  const { adapter, reservation: reservationKey, settings } = request;
  const model = await findModel(services, adapter);
  const pricing = await findPricing(services.config, adapter, model, settings?.providerOptions);
  const transcript = await Transcript.open(context.storage, request.transcript, request.said);
  const plan = planCall(request, model, transcript.messages);
  const call: Call = { ...context, request, model, pricing, transcript, plan };
  if (reservationKey === undefined) return generate(call);
  if (pricing === undefined) throw priceUnknown(adapter, settings?.providerOptions);

  const replies = transcript.messages.flatMap((each) =>
    each.role === "assistant" && each.adapter === adapter ? [each] : [],
  );
  const bound = boundInput(plan.options, model.sdk.modelId, replies);
  const wanted = { ...reservationKey, ...worstCaseOf({ ...call, pricing }, bound) };
  return ledgerClients.use(reservationKey.budget, async (ledgerClient) => {
    const reservation = await reserve(ledgerClient, wanted, context.signal);
    return reservation === undefined ? { deferred: true } : generate({ ...call, asked: bound.asked }, reservation);
  });
}
