import type { Json, JsonObject } from "../json.js";
import { type Fault, operation } from "../operations.js";
import type { Spend } from "../spend.js";
import type { StoredFile } from "./adapters.js";
import type { Accounts } from "./budget.js";
import type { Compaction, Overflow, Overfull, Summarized, SummaryRequest } from "./compaction.js";
import type { AgentSettings } from "./settings.js";
import type { StopReason } from "./stop-reasons.js";

/** What workflow code adds to a transcript. The model's own replies never pass through it. */
export type InputMessage =
  | { role: "system"; text: string }
  /**
   * `unanswered` marks, for compaction, a prompt whose turn has failed and that another prompt has followed. A `reprompt`
   * is Perdure's own, after a reply that it has not accepted.
   */
  | { role: "user"; text: string; files?: StoredFile[]; unanswered?: true; reprompt?: true }
  /** `output` is in wire form, and may refer to storage. So is `shown`, which the model reads in its place. */
  | { role: "tool"; id: string; name: string; output: Json; shown?: Json; files?: StoredFile[]; failed?: true };

export type ToolMessage = Extract<InputMessage, { role: "tool" }>;

export type OfferedTool = { name: string; description: string; schema: JsonObject };

export type RequestedCall = {
  id: string;
  name: string;
  /** The model's text, which need not be JSON. */
  arguments: string;
  /** The result of a call of the built-in tool that reads a cut result, which is therefore not to be made. */
  answer?: ToolMessage;
};

/** What a request may do without, once a provider has refused it. */
export type Feature = "prefill" | "native_schema" | "tool_files" | "reasoning";

export interface ModelRequest {
  adapter: string;
  /** The step's path, and the id of the run's root. */
  step: string;
  run: string;
  /** The run's, which tells it from another of the same id. */
  keySeed?: string;
  /** The name of the step's thread, for the run's events. */
  thread?: string;
  /** Count from 0, 0 and 1: the turn of the step, the generation of the turn and the attempt of the generation. */
  turn: number;
  generation: number;
  attempt: number;
  /** The conversation so far, as an earlier result gave it. */
  transcript?: Json;
  said: InputMessage[];
  tools: OfferedTool[];
  /** A reference to a list in storage, which the handler puts before `tools`. */
  storedTools?: Json;
  replySchema?: JsonObject;
  outputLimit?: number;
  /** Its `toolChoice` is for this generation, and names a tool as the model sees it. */
  settings?: AgentSettings;
  /** Whether to ask the provider to cache the prompt. Default: if the request shows that the conversation may go on. */
  promptCache?: boolean;
  /** The result is to have the text of a reply that calls tools too, since a call may end the turn. */
  wantsText?: true;
  /** A call that is stopped in the middle of its reply is to give {@link Interrupted}, which older bundles do not know. */
  keepsText?: true;
  /** Keeps the request inside the model's window: see `compaction.ts`. */
  compact?: Compaction;
  /** Asks for a summary of the transcript's older messages, and not for a reply. */
  summarize?: SummaryRequest;
  without: Feature[];
  timeoutMs: number;
  /** In a capped run: its ledgers, and this attempt's name in them. */
  reservation?: Accounts & { id: string };
}

export interface Generated {
  /** With what was said and the reply. */
  transcript: Json;
  /** The whole text of the reply, with any part that it continues. Empty while the turn goes on. */
  text: string;
  calls: RequestedCall[];
  reason?: StopReason;
  raw?: string;
  /** The limit that this generation asked for, from which the next one starts. */
  outputLimit: number;
  spend: Spend;
  /** The adapter has no known price, so `spend` has only tokens. */
  unpriced?: true;
  /** What the provider's package has said of settings that it did not send. */
  warnings?: string[];
}

/** The call has not been made: its reservation does not fit yet, and too many others wait on this worker. */
export interface Deferred {
  deferred: true;
}

/** The call was stopped after some text had arrived, by a cancellation or by its worker's shutdown. */
export interface Interrupted extends Pick<Generated, "transcript" | "spend" | "unpriced"> {
  interrupted: true;
}

export type ModelResult = Generated | Deferred | Interrupted | Overfull | Summarized;

export interface ModelFault extends Fault {
  /** What the attempt was charged. Absent if it never got as far as knowing. */
  spend?: Spend;
  /** The adapter has no known price, so `spend` has only tokens. */
  unpriced?: true;
  /** The provider has refused this, and the call may be made again without it. */
  refused?: Feature;
  /** The request has overflowed the context window, and may be made again, smaller. */
  overflow?: Overflow;
  /** If some text arrived before the call failed: the conversation with what was said, and that text. */
  transcript?: Json;
}

/** The code of a 429, a 5xx or a dropped connection: what is retried, and then goes to a fallback. */
export const MODEL_UNAVAILABLE = "model_unavailable";

export const callModel = operation<ModelRequest, ModelResult>("perdure.model");
