import type { RunEventData } from "../../contracts/events.js";
import { digest } from "../../contracts/text.js";
import { type CallText, callTexts, type TextPlace } from "../../storage/live-text.js";
import type { Storage } from "../../storage/storage.js";
import type { Position, TextPosition } from "./cursor.js";

/** Where a call's text goes, given the call before it. */
function follow(before: TextPosition | undefined, call: number, text: CallText): TextPosition {
  const { turn, generation, replaces } = text;
  const at = (reply: number, start: number): TextPosition => ({ call, turn, generation, reply, start, end: start });
  // A later turn is asked for because the reply before it was not accepted.
  if (before === undefined || before.turn !== turn) return at(0, 0);
  const stands = before.ended !== undefined && before.generation !== generation;
  const reply = stands && before.ended === "whole" ? before.end : before.reply;
  return at(reply, replaces ? reply : stands ? before.end : before.start);
}

/** What an agent step has said since `position`, which moves with each event, in calls that began by `until`. */
export async function* agentText(
  storage: Storage,
  place: TextPlace,
  { texts }: Position,
  until = Number.POSITIVE_INFINITY,
): AsyncGenerator<RunEventData> {
  const { step } = place;
  const key = digest(step);
  for await (const [call, said] of callTexts(storage, place, texts[key]?.call ?? 0)) {
    if (said.startedAt > until) return;
    const before = texts[key];
    const given = before?.end ?? 0;
    const now = before?.call === call ? before : follow(before, call, said);
    texts[key] = now;
    if (said.text === "") now.end = now.start;
    if (now.end < given) yield { type: "text_reset", step, keep: now.end };
    const text = said.text.slice(now.end - now.start);
    now.end += text.length;
    now.ended = said.ended;
    if (text !== "") yield { type: "text", step, text };
  }
}

/** The rest of the text of a step that has ended. A call that never ended was lost, and its text is void. */
export async function* lastAgentText(
  storage: Storage,
  place: TextPlace,
  position: Position,
): AsyncGenerator<RunEventData> {
  yield* agentText(storage, place, position);
  const text = position.texts[digest(place.step)];
  if (text === undefined || text.ended !== undefined || text.end === text.start) return;
  // No call has this number, so a stream that resumes here does not read the lost one again.
  Object.assign(text, { call: text.call + 1, end: text.start });
  yield { type: "text_reset", step: place.step, keep: text.end };
}
