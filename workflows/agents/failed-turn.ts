// A turn that fails has still happened: its tools may have run. Its session keeps the prompt, each call with its result,
// and the text so far, so that the next turn does not do the same again.

import type { InputMessage, RequestedCall } from "../../contracts/agents/model-call.js";
import { RunError } from "../../contracts/errors.js";
import type { Conversation } from "./turn.js";

/** A provider refuses a transcript with an unanswered call, so one of these stands for a result until there is one. */
const PLACEHOLDERS = {
  notMade: "not_called: the turn ended before this call was made",
  underWay: "outcome_unknown: the turn ended during this call, which may or may not have taken effect",
};

export function placeholderFor({ id, name }: RequestedCall, state: keyof typeof PLACEHOLDERS): InputMessage {
  return { role: "tool", id, name, output: PLACEHOLDERS[state], failed: true };
}

/**
 * Returns what a session keeps of a turn that ended with `error`. If the model could not take what was last said, that
 * would fail every later turn too. So a prompt is then left out, and a tool's result gives way to a notice.
 */
export function keptAfter(error: unknown, reached: Conversation): Conversation {
  if (!RunError.is(error)) return reached;
  const tooLong = error.data?.reason === "context_overflow";
  if (!tooLong && error.code !== "input_invalid") return reached;
  const notice = `The call succeeded, but its result was ${tooLong ? "too long for you" : "not one that you can take"}.`;
  const unsent = reached.unsent?.flatMap((message): InputMessage[] => {
    if (message.role !== "tool") return message.role === "system" ? [message] : [];
    return [message.failed ? message : { role: "tool", id: message.id, name: message.name, output: notice }];
  });
  return { ...reached, unsent };
}
