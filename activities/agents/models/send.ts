import type { Deferred, ModelRequest } from "../../../contracts/agents/model-call.js";
import type { AssistantMessage, Message, MessageSpend } from "../../../contracts/agents/transcript.js";
import { noSpend } from "../../../contracts/spend.js";
import { apiKeysOf } from "../../../internals/ai-sdk-keys.js";
import { withDeadline } from "../../deadline.js";
import { type AttemptContext, FaultError } from "../../handler.js";
import { type Reservation, reserve, type Spender } from "../budget/reserve.js";
import { worstCaseOf } from "../budget/worst-case.js";
import { boundInput } from "../budget/worst-input.js";
import type { OnText } from "./answer-text.js";
import { classifyFailure } from "./faults.js";
import type { Model } from "./model.js";
import type { CallName } from "./observer.js";
import type { CallPlan } from "./plan.js";
import { type Pricing, priceUnknown } from "./pricing.js";
import { type ModelResponse, readStream } from "./read-stream.js";
import { unusableReply } from "./unusable-reply.js";

/** An attempt, with the model that it calls. */
export interface Caller extends AttemptContext, Spender {
  request: ModelRequest;
  model: Model;
  pricing?: Pricing;
}

export interface Call extends Caller {
  messages: Message[];
  plan: CallPlan;
  /** Is given the text that arrived before the call failed, and returns a transcript that ends with it. */
  saveText?(reply: AssistantMessage): Promise<ModelRequest["transcript"]>;
}

/** A response that can be used, and what its message must record. */
export interface Sent extends Pick<AssistantMessage, "limit" | "asked"> {
  response: ModelResponse;
  spend: MessageSpend;
}

/** Sends the request to the provider; no other function does. It settles the reservation however the call ends. */
async function sendReserved(call: Call, reservation?: Reservation): Promise<Sent> {
  const { request, model, pricing, messages, plan, signal, observeModel, watch } = call;
  const { run, step, adapter, turn, generation, attempt, timeoutMs } = request;
  const limit = reservation?.outputLimit ?? plan.most;
  const name: CallName = { run, step, adapter, turn, generation, attempt };
  const { provider, modelId } = model.sdk;
  const continues = plan.continued !== undefined;
  const replaces = !continues && messages.at(-1)?.role === "assistant";
  const observer = observeModel?.({ ...name, provider, model: modelId, replaces, thread: request.thread });
  const charge = (cost: number | undefined): number => reservation?.settle(cost) ?? cost ?? 0;

  let text = "";
  const onText: OnText = (delta, anew) => {
    text = anew ? delta : text + delta;
    observer?.text(delta, anew);
  };
  // A failure to store the text must not hide the call's own fault, and what the call was charged.
  const saveText = async (spend: MessageSpend): Promise<ModelRequest["transcript"]> => {
    if (text.trim() === "") return undefined;
    const reply: AssistantMessage = { role: "assistant", adapter, parts: [{ type: "text", text }], limit, spend };
    return call.saveText?.({ ...reply, unfinished: "text", continues: continues || undefined }).catch(() => undefined);
  };
  let sent = false;
  let response: ModelResponse;
  try {
    const what = `a call of "${adapter}"`;
    response = await withDeadline({ what, timeoutMs, outer: signal, watch }, async (abortSignal) => {
      sent = true;
      const options = { ...plan.options, maxOutputTokens: limit, includeRawChunks: true, abortSignal };
      return readStream((await model.sdk.doStream(options)).stream, model, onText, continues, observer?.reasoning);
    });
  } catch (error) {
    const { fault, free } = classifyFailure(error, adapter, plan, await apiKeysOf(model.sdk));
    const spend = { ...noSpend(), nanoUsd: charge(free || !sent ? 0 : undefined) };
    observer?.end({ fault, spend });
    throw new FaultError(Object.assign(fault, { spend, transcript: await saveText(spend) }));
  }
  const { usage, reason, raw } = response;
  const spend = { usage: usage ?? noSpend().usage, nanoUsd: charge(usage && pricing?.(usage)) };
  const unpriced = pricing === undefined || (usage === undefined && reservation === undefined) || undefined;
  const fault = unusableReply(response, { request, model, limit, messages, continues });
  observer?.end(fault === undefined ? { reason, raw, spend } : { fault, spend });
  if (fault === undefined) return { response, limit, spend: { ...spend, unpriced } };
  throw new FaultError(Object.assign(fault, { spend, unpriced, transcript: await saveText({ ...spend, unpriced }) }));
}

/** Makes a planned call. Under a cap it first reserves the call's worst case, and may defer it. */
export async function send(call: Call): Promise<Sent | Deferred> {
  const { request, model, pricing, messages, plan } = call;
  const { adapter, reservation: key, settings } = request;
  if (key === undefined) return sendReserved(call);
  if (pricing === undefined) throw priceUnknown(adapter, settings?.providerOptions);

  const replies = messages.flatMap((each) => (each.role === "assistant" && each.adapter === adapter ? [each] : []));
  const bound = boundInput(plan.options, model.sdk.modelId, replies);
  const wanted = { ...key, ...worstCaseOf({ ...call, pricing }, bound) };
  const reservation = await reserve(call, wanted);
  if (reservation === undefined) return { deferred: true };
  return { ...(await sendReserved(call, reservation)), asked: bound.asked };
}
