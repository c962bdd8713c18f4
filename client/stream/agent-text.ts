import type { RunEventData } from "../../contracts/events.js";
import { digest } from "../../contracts/text.js";
import { type CallText, callTexts, type StepRef } from "../../storage/live-text.js";
import type { Storage } from "../../storage/storage.js";
import type { StreamPosition, TextPosition } from "./cursor.js";

/** Returns where a call's text starts in the step's whole text, given the position after the call before it. */
function follow(before: TextPosition | undefined, call: number, text: CallText): TextPosition {
  const { turn, generation, replaces } = text;
  const at = (reply: number, start: number): TextPosition => ({ call, turn, generation, reply, start, end: start });
  // A new turn means that the previous reply was rejected, so the text starts again.
  if (before === undefined || before.turn !== turn) return at(0, 0);
  const isKept = before.ended !== undefined && before.generation !== generation;
  const reply = isKept && before.ended === "whole" ? before.end : before.reply;
  return at(reply, replaces ? reply : isKept ? before.end : before.start);
}

/** Yields an agent step's new text, from the calls that began by `until`, and advances the position with each event. */
export async function* agentText(
  storage: Storage,
  stepRef: StepRef,
  { texts }: StreamPosition,
  until = Number.POSITIVE_INFINITY,
): AsyncGenerator<RunEventData> {
  const { step } = stepRef;
  const key = digest(step);
  for await (const [call, callText] of callTexts(storage, stepRef, texts[key]?.call ?? 0)) {
    if (callText.startedAt > until) return;
    const before = texts[key];
    const given = before?.end ?? 0;
    const now = before?.call === call ? before : follow(before, call, callText);
    texts[key] = now;
    if (callText.text === "" || callText.restarted !== now.restarted) now.end = now.start;
    now.restarted = callText.restarted;
    if (now.end < given) yield { type: "text_reset", step, keep: now.end };
    const text = callText.text.slice(now.end - now.start);
    now.end += text.length;
    now.ended = callText.ended;
    if (text !== "") yield { type: "text", step, text };
  }
}

/** Yields the rest of an ended step's text. A call that never ended was lost with its worker, so its text is reset. */
export async function* lastAgentText(
  storage: Storage,
  stepRef: StepRef,
  position: StreamPosition,
): AsyncGenerator<RunEventData> {
  yield* agentText(storage, stepRef, position);
  const text = position.texts[digest(stepRef.step)];
  if (text === undefined || text.ended !== undefined || text.end === text.start) return;
  // No call has this number, so a stream that resumes here does not read the lost one again.
  Object.assign(text, { call: text.call + 1, end: text.start });
  yield { type: "text_reset", step: stepRef.step, keep: text.end };
}
