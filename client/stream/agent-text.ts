import type { RunEventData } from "../../contracts/events.js";
import { defined } from "../../contracts/json.js";
import { digest } from "../../contracts/text.js";
import { type CallText, callTexts, type StepRef, textBefore } from "../../storage/live-text.js";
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

/** Where one agent step's text is read from, and how far it has been. */
export interface TextReading {
  storage: Storage;
  stepRef: StepRef;
  position: StreamPosition;
  reasoning: boolean;
  /** What has been written at this time or later is not read. */
  until?: number;
}

/** Cuts the step's text back to `now.end`, from `given`. Yields a reset if the reader has any of what is cut. */
function* reset(step: string, now: TextPosition, given: number): Generator<RunEventData> {
  const { end, skipped = 0 } = now;
  if (end < skipped) now.skipped = end;
  if (Math.max(end, skipped) < given) yield { type: "text_reset", step, keep: Math.max(end - skipped, 0) };
}

/** Yields an agent step's new text, up to the first call that is not `due`, and advances the position with each event. */
export async function* agentText(
  { storage, stepRef, position: { texts }, reasoning, until = Number.POSITIVE_INFINITY }: TextReading,
  due: (text: CallText, call: number) => boolean = () => true,
): AsyncGenerator<RunEventData> {
  const { step } = stepRef;
  const key = digest(step);
  for await (const [call, written] of callTexts(storage, stepRef, texts[key]?.call ?? 0)) {
    const callText = textBefore(written, until);
    const before = texts[key];
    if (before?.call !== call && !due(callText, call)) return;
    const given = before?.end ?? 0;
    const now = before?.call === call ? before : { ...follow(before, call, callText), skipped: before?.skipped };
    texts[key] = now;
    if (callText.text === "" || callText.restarted !== now.restarted) now.end = now.start;
    now.restarted = callText.restarted;
    yield* reset(step, now, given);
    const speaker = defined({ step, thread: callText.thread });
    const thought = (reasoning && callText.reasoning?.slice(now.reasoned)) || "";
    if (thought !== "") {
      now.reasoned = callText.reasoning?.length;
      yield { type: "reasoning", ...speaker, text: thought };
    }
    const text = callText.text.slice(now.end - now.start);
    now.end += text.length;
    now.ended = callText.ended;
    if (text !== "") yield { type: "text", ...speaker, text };
  }
}

/** Advances the position past the text that was written before `until`. */
export async function skipAgentText(reading: TextReading, until: number): Promise<void> {
  for await (const _ of agentText({ ...reading, until }, ({ startedAt }) => startedAt < until));
  const text = reading.position.texts[digest(reading.stepRef.step)];
  if (text !== undefined) text.skipped = text.end;
}

/** Yields the rest of an ended step's text. A call that never ended was lost with its worker, so its text is reset. */
export async function* lastAgentText(reading: TextReading): AsyncGenerator<RunEventData> {
  yield* agentText(reading);
  const { step } = reading.stepRef;
  const text = reading.position.texts[digest(step)];
  if (text === undefined || text.ended !== undefined || text.end === text.start) return;
  const given = text.end;
  // No call has this number, so a stream that resumes here does not read the lost one again.
  Object.assign(text, { call: text.call + 1, end: text.start });
  yield* reset(step, text, given);
}
