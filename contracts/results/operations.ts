import type { StoredFile } from "../agents/adapters.js";
import type { InputMessage } from "../agents/model-call.js";
import type { Ref } from "../envelope.js";
import type { Json } from "../json.js";
import { operation } from "../operations.js";
import type { ResultReply } from "./result-ir.js";

/** The workspace's own standard, or `null` if it has none. Fails if there is no such workspace. */
export const readStandard = operation<{ workspace?: string }, string | null>("perdure.standard");

export interface InspectRequest {
  /** As the agent wrote it. */
  text: string;
  /** Default: the worker's working directory. */
  workspace?: string;
  /** In a repair turn: the body that was delivered before. */
  body?: string;
}

/** What a result adds to the envelope. */
export interface ResultRefs {
  evidence: Ref[];
  artifacts: Ref[];
}

export interface Inspection {
  /** Absent if its shape is wrong. */
  reply?: ResultReply;
  /** The deliverable, if the reply has one that a repair can keep. */
  body?: string;
  errors: string[];
  findings: string[];
  refs: ResultRefs;
}

/** Every stage but the witness's, which is a call of the user's tool. */
export const inspectReply = operation<InspectRequest, Inspection>("perdure.inspect");

export interface Exchange {
  /** The conversation before it. */
  transcript?: Json;
  /** What a failed turn has left, which comes before the request. */
  unsent?: InputMessage[];
  /** With `compact`: the conversation as the step has really had it, which may have a summary of the one before it. */
  actual?: Json;
  adapter: string;
  system?: string;
  request: string;
  files?: readonly StoredFile[];
  reply: string;
}

/** Adds a request and its reply to a model's transcript, and returns the reference to the whole. */
export const appendExchange = operation<Exchange, Json>("perdure.exchange");
