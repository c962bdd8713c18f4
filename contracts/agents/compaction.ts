// Compaction keeps a conversation inside its model's context window. Only a handler can see how large a request is, and
// only the workflow may start an activity, so they take turns:
//
// 1. The workflow asks for a reply, with `compact`. The handler cuts long results. If the request is still too large, it
//    calls no model, and answers `Overfull`.
// 2. The workflow asks for a summary, with `summarize`, until one is `done`. Each is a model call like any other. It takes
//    the summary before it and as many messages as its own window holds, and adds the new summary to the transcript.
// 3. The workflow asks for the reply again.
//
// Sizes are estimates, so a provider may yet say that a request has overflowed. If a smaller one can be made, the fault
// has an `Overflow`, which the workflow sends with that adapter's later calls.

import type { Generated } from "./model-call.js";

/** What a refused request has shown of a model's window, in tokens. */
export interface Overflow {
  /** The size to stay under. */
  atTokens: number;
  /** The window, if the provider has named it. */
  window?: number;
}

export interface Compaction {
  atTokens?: number;
  keepTokens?: number;
  overflow?: Overflow;
  /** Under a cap, the handler sets this: the size that the default of `atTokens` does not exceed. */
  affordable?: number;
}

export interface SummaryRequest {
  /** The position in the transcript of the first message that is to stay. */
  upTo: number;
  /** How many tokens of messages the model that will read the summary can be sent. */
  room: number;
  /** How many attempts at this summary have been cut off. */
  cutOff?: number;
}

/** The call has not been made, since older messages must be summarised first. */
export interface Overfull {
  overfull: SummaryRequest;
  /** About how large the request is. */
  tokens: number;
}

export interface Summarized extends Pick<Generated, "transcript" | "spend" | "unpriced"> {
  /** How many more messages the summary covers than the one before it. */
  messages: number;
  /** It covers all that was asked for. */
  done: boolean;
}

/** The `data.reason` of a summary that reached its output limit. */
export const SUMMARY_CUT_OFF = "summary_cut_off";
