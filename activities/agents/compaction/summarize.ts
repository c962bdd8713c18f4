import {
  type Compaction,
  SUMMARY_CUT_OFF,
  type Summarized,
  type SummaryRequest,
} from "../../../contracts/agents/compaction.js";
import type { Deferred, ModelFault } from "../../../contracts/agents/model-call.js";
import { stopData } from "../../../contracts/agents/stop-reasons.js";
import { type Message, type SummaryMessage, textOf } from "../../../contracts/agents/transcript.js";
import type { Entry, Transcript } from "../../../storage/transcripts.js";
import { FaultError } from "../../handler.js";
import type { ModelObserver } from "../models/observer.js";
import { planCall } from "../models/plan.js";
import { type Caller, type Sent, send } from "../models/send.js";
import { boundariesIn } from "./boundaries.js";
import { readerBeside, withResultsCut } from "./long-results.js";
import { takeTokens, tokensIn, tokensOf, total } from "./size.js";
import { asText, summaryPrompt } from "./summary-prompt.js";
import { boundsOf, rethrowWithOverflow } from "./window.js";

/** The size that a summary is asked to have: a share of its reader's room, within these bounds. */
const SUMMARY_TOKENS = { share: 0.2, least: 100, most: 4_000 };

const WORDS_IN_A_TOKEN = 0.6;

/** The share of the room up to which the prompt of a turn that is under way stays word for word. */
const PROMPT_SHARE = 0.25;

/** Each call takes in at least this much, so that the calls come to an end. */
const LEAST_TAKEN_TOKENS = 250;

/** The messages between two boundaries. */
interface Passage {
  text: string;
  count: number;
  /** The position of the message after it. */
  end: number;
}

/** Returns what the latest summary does not cover, up to the position `upTo`. */
function passagesOf(transcript: Transcript, { upTo, room }: SummaryRequest): Passage[] {
  const uncovered = transcript.entries.filter(
    ({ position, message }) =>
      position >= transcript.covered && message.role !== "system" && message.role !== "summary",
  );
  const entries = withResultsCut(
    uncovered.filter(({ position }) => position < upTo),
    room,
    readerBeside([]).name,
  );
  const starts = [0, ...boundariesIn(entries)];
  return starts.map((start, index) => {
    const next = starts[index + 1] ?? entries.length;
    const texts = entries.slice(start, next).map(({ message }) => asText(message));
    return { text: texts.join(""), count: texts.length, end: entries[next]?.position ?? upTo };
  });
}

/** What one call takes in, and how far its summary then reaches. */
interface Portion extends Pick<SummaryMessage, "covers" | "ahead"> {
  text: string;
  count: number;
}

/** Takes as many whole passages as have this many tokens, or else a part of the first. */
function takePortion(passages: Passage[], from: Pick<Portion, "covers" | "ahead">, tokens: number): Portion {
  const { covers, ahead = 0 } = from;
  let portion: Portion = { text: "", count: 0, covers };
  let left = tokens;
  for (const [index, { text, count, end }] of passages.entries()) {
    const unread = index === 0 ? text.slice(ahead) : text;
    left -= tokensIn(unread);
    if (left >= 0) portion = { text: portion.text + unread, count: portion.count + count, covers: end };
    else if (index > 0) break;
    else {
      const part = takeTokens(unread, 0, tokens);
      return { ...portion, text: part, ahead: ahead + part.length };
    }
  }
  return portion;
}

/** Only a summary that its model has finished may stand for what it covers. */
function faultOf({ response, limit }: Sent, adapter: string): ModelFault | undefined {
  const { reason = "completed", raw } = response;
  if (reason === "max_tokens") {
    const message = `the summary of older messages by "${adapter}" was cut off at ${limit} output tokens`;
    return { code: "output_truncated", message, retryable: "yes", data: stopData(reason, raw, SUMMARY_CUT_OFF) };
  }
  if (reason === "completed" && textOf(response).trim() !== "") return undefined;
  const message = `"${adapter}" stopped with ${reason}, and wrote no summary of older messages. Try another "compact.adapter".`;
  return { code: "agent_stopped", message, retryable: "no", data: stopData(reason, raw, "no_summary") };
}

/** A summary has its span and its metrics, but is no part of the step's text. */
const withoutText =
  (observe: ModelObserver): ModelObserver =>
  (call) => ({ ...observe(call), text() {}, reasoning() {} });

/** Whether the summary ends within a turn, whose prompt is short enough to be sent as it is. */
function carriesPrompt(entries: Entry[], covers: number, room: number): boolean {
  const next = entries.find(
    ({ position, message }) => position >= covers && ["user", "assistant"].includes(message.role),
  );
  const prompt = entries.findLast(({ position, message }) => position < covers && message.role === "user");
  return next?.message.role === "assistant" && prompt !== undefined && tokensOf(prompt.message) <= room * PROMPT_SHARE;
}

/** Summarises as much of what is asked as the model's window holds, and adds that summary to the transcript. */
export async function summarize(
  caller: Caller,
  transcript: Transcript,
  wanted: SummaryRequest,
  compact: Compaction,
  window: number | undefined,
): Promise<Summarized | Deferred> {
  const { request, model, observeModel } = caller;
  const { adapter } = request;
  const { upTo, room, cutOff = 0 } = wanted;
  const earlier = transcript.entries.map(({ message }) => message).find((message) => message.role === "summary");
  const passages = passagesOf(transcript, wanted);

  const prepare = (bounding: Compaction): { portion: Portion; messages: Message[]; output: number; least: number } => {
    const usual = boundsOf(model, window, bounding).output;
    // A summary is cut off if it is too long, or if its model has reasoned for too long.
    const { input, output } = boundsOf(
      model,
      window,
      bounding,
      cutOff > 0 ? Math.min(2 * usual, model.outputTokens.most) : usual,
    );
    const { share, least, most } = SUMMARY_TOKENS;
    const length = Math.min(Math.max(room * share, least), most, usual / 2, input * share) / (1 + cutOff);
    const promptFor = (text: string) => summaryPrompt(earlier?.text, text, Math.ceil(length * WORDS_IN_A_TOKEN));
    const free = Math.max(Math.floor(input - total(promptFor("").map(tokensOf))), LEAST_TAKEN_TOKENS);
    const portion = takePortion(passages, earlier ?? { covers: 0 }, free);
    return { portion, messages: promptFor(portion.text), output, least: Math.ceil(length) };
  };
  const { portion, messages, output, least } = prepare(compact);
  const wouldShrink = (lower: Compaction): boolean => {
    const next = prepare(lower);
    return next.portion.text.length < portion.text.length || next.output < output;
  };

  const planned = planCall({ ...request, outputLimit: output }, model, messages);
  // A cap that cannot afford the summary's length refuses the call, and does not pay for one that would be cut off.
  const plan = { ...planned, least: Math.min(planned.most, Math.max(planned.least, least)) };
  const sent = await send({ ...caller, messages, plan, observeModel: observeModel && withoutText(observeModel) }).catch(
    (error) => rethrowWithOverflow(error, total(messages.map(tokensOf)), compact, wouldShrink),
  );
  if ("deferred" in sent) return sent;
  const { unpriced, ...spend } = sent.spend;
  const fault = faultOf(sent, adapter);
  if (fault !== undefined) throw new FaultError(Object.assign(fault, { spend, unpriced }));

  const { covers, ahead, count } = portion;
  const summary = {
    role: "summary",
    text: textOf(sent.response).trim(),
    adapter,
    spend: sent.spend,
    covers,
    ahead,
  } as const;
  const saved = await transcript.saveSummary(summary, carriesPrompt(transcript.entries, covers, room));
  return { transcript: saved, spend, unpriced, messages: count, done: covers === upTo };
}
