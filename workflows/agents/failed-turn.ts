// A turn that fails has still happened: its tools may have run. Its session keeps the prompt, each call with its result,
// and the text so far, so that the next turn does not do the same again.

import type { InputMessage, RequestedCall } from "../../contracts/agents/model-call.js";
import type { Conversation } from "../../contracts/agents/thread.js";
import { RunError } from "../../contracts/errors.js";
import { isPlainJson, wireBytes } from "../../contracts/values.js";

/** A provider refuses a transcript with an unanswered call, so one of these stands for a result until there is one. */
const PLACEHOLDERS = {
  notMade: "not_called: the turn ended before this call was made",
  underWay: "outcome_unknown: the turn ended during this call, which may or may not have taken effect",
  /** What a thread has during a round, and keeps if the run is terminated then. */
  pending: "outcome_unknown: this call has no result yet, and may or may not have taken effect",
};

export function placeholderFor({ id, name }: RequestedCall, state: keyof typeof PLACEHOLDERS): InputMessage {
  return { role: "tool", id, name, output: PLACEHOLDERS[state], failed: true };
}

export const isPlaceholder = (message?: InputMessage): boolean =>
  message?.role === "tool" && message.failed === true && Object.values<unknown>(PLACEHOLDERS).includes(message.output);

/** A result of up to this size, such as a refund's receipt, is not what has filled a context window. */
const SMALL_BYTES = 1_000;

/** A result that is not plain JSON may refer to storage, and so be of any size. */
const isSmall = ({ output, files }: Extract<InputMessage, { role: "tool" }>): boolean =>
  files === undefined && isPlainJson(output) && wireBytes(output) <= SMALL_BYTES;

function withoutBulk(message: InputMessage): InputMessage[] {
  if (message.role === "user") return [];
  if (message.role === "system" || message.failed || isSmall(message)) return [message];
  const output = "The call succeeded, but its result was too long for you.";
  return [{ role: "tool", id: message.id, name: message.name, output }];
}

/** A filter does not say which message it has blocked, so none that is new is sent again. */
function withoutFiltered(message: InputMessage): InputMessage[] {
  if (message.role === "user") return [];
  if (message.role === "system" || message.failed) return [message];
  return [{ ...message, files: undefined, shown: "The call succeeded, but a filter keeps its result from you." }];
}

const withoutFiles = (message: InputMessage): InputMessage =>
  message.role === "user" ? { role: "user", text: message.text, ...(message.reprompt && { reprompt: true }) } : message;

/**
 * Returns what a session keeps of a turn that ended with `error`. What the model could not take is left out, since it
 * would fail every later turn too: a prompt or a result that overflowed the context or was filtered, or a prompt's files.
 */
export function keptAfter(error: unknown, { state, unsent = [] }: Conversation): Conversation {
  if (!RunError.is(error)) return { state, unsent };
  if (error.data?.reason === "context_overflow") return { state, unsent: unsent.flatMap(withoutBulk) };
  if (error.code === "input_invalid") return { state, unsent: unsent.map(withoutFiles) };
  return { state, unsent: error.data?.reason === "input_filtered" ? unsent.flatMap(withoutFiltered) : unsent };
}
