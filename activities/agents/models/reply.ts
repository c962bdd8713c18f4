import type { Deferred, Generated, Interrupted, ModelFault } from "../../../contracts/agents/model-call.js";
import { type AssistantMessage, joined, textOf } from "../../../contracts/agents/transcript.js";
import type { Transcript } from "../../../storage/transcripts.js";
import { FaultError } from "../../handler.js";
import { decodeCall } from "../schemas/forms.js";
import { type CallPlan, planCall } from "./plan.js";
import { type Caller, type Sent, send } from "./send.js";

function replyOf({ response, ...recorded }: Sent, adapter: string, plan: CallPlan): AssistantMessage {
  const { parts, reason, cutCall, usage } = response;
  const reply: AssistantMessage = {
    role: "assistant",
    adapter,
    parts,
    continues: plan.continued && true,
    binding: plan.binding,
    tokens: usage && { input: usage.input_tokens, output: usage.output_tokens },
    ...recorded,
  };
  if (parts.some(({ type }) => type === "call")) return reply;
  if (reason === "pause") return { ...reply, unfinished: "paused" };
  return reason === "max_tokens" ? { ...reply, unfinished: cutCall ? "call" : "text" } : reply;
}

/** The hosts drop the fault of an attempt that was told to stop, so its text must reach the workflow as a result. */
function keepText(error: unknown, { request, signal }: Caller): Interrupted {
  const { transcript, spend, unpriced }: Partial<ModelFault> = error instanceof FaultError ? error.fault : {};
  if (!(signal.aborted && request.keepsText) || transcript === undefined || spend === undefined) throw error;
  return { interrupted: true, transcript, spend, unpriced };
}

/** Gets the model's reply to `entries`, and stores it at the end of the transcript. */
export async function getReply(
  caller: Caller,
  transcript: Transcript,
  entries = transcript.entries,
): Promise<Generated | Deferred | Interrupted> {
  const { request, model } = caller;
  const messages = entries.map(({ message }) => message);
  const plan = planCall(request, model, messages);
  const saveText = (reply: AssistantMessage) => transcript.saveWith(reply);
  const sent = await send({ ...caller, messages, plan, saveText }).catch((error) => keepText(error, caller));
  if (!("response" in sent)) return sent;

  const { reason, raw, warnings } = sent.response;
  const { unpriced, ...spend } = sent.spend;
  const reply = replyOf(sent, request.adapter, plan);
  const calls = reply.parts.flatMap((part) =>
    part.type === "call" ? [{ id: part.id, name: part.name, arguments: part.arguments }] : [],
  );
  const goesOn = (calls.length > 0 && !request.wantsText) || reply.unfinished !== undefined;
  return {
    transcript: await transcript.saveWith(reply),
    text: goesOn ? "" : textOf(plan.continued === undefined ? reply : joined(plan.continued, reply)),
    calls: calls.map((each) => decodeCall(model.sdk, request.tools, each)),
    reason,
    raw,
    warnings: request.settings && warnings?.map((warning) => `"${request.adapter}": ${warning}`),
    outputLimit: plan.most,
    spend,
    unpriced,
  };
}
