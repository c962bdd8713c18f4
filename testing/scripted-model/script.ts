import type { Json } from "../../contracts/json.js";

export type ProtocolName = "anthropic" | "openai" | "google" | "openai-compatible";

/** A message of a request, in the same shape whatever the protocol. Each tool result is a message of its own. */
export interface ScriptedMessage {
  role: "user" | "assistant" | "tool";
  text: string;
  /** The names of the tools that an assistant's message calls. */
  toolCalls: string[];
  files: { mediaType: string; base64: string }[];
}

export interface ScriptedRequest {
  /** Counts the endpoint's requests from 0. */
  index: number;
  /** In `testRun`: the path of the step that asks, and the adapter by which it does. */
  step?: string;
  adapter?: string;
  /** In `testRun`: the request asks for a summary of older messages, and not for a reply. */
  summarizes?: true;
  protocol: ProtocolName;
  model: string;
  system: string;
  messages: ScriptedMessage[];
  /** The text of the last user message. */
  prompt: string;
  /** The names of the tools on offer. */
  tools: string[];
  maxOutputTokens?: number;
  headers: Record<string, string | string[] | undefined>;
  body: Json;
  /** What the endpoint has billed for it. */
  usage?: ScriptedUsage;
}

/** A request that the provider would have refused. It got a 400, and did not reach the script. */
export interface RefusedRequest extends Omit<ScriptedRequest, "index" | "usage"> {
  reason: string;
}

/** In tokens. `input` includes `cacheRead` and `cacheWrite`. */
export interface ScriptedUsage {
  input: number;
  output: number;
  cacheRead?: number;
  /** Only Anthropic's protocol reports this. */
  cacheWrite?: number;
}

export interface ScriptedReply {
  text?: string;
  /** What the model thinks first. It is signed as the provider would sign it, and checked when it is sent back. */
  reasoning?: string;
  /** `arguments` is sent as it is, so it may be cut off. Google's protocol cannot carry that, and leaves it out. */
  toolCalls?: { id?: string; name: string; input?: Json; arguments?: string }[];
  /**
   * `completed`, `tool_calls`, `max_tokens`, `pause`, `refusal` and `content_filter` are put into the protocol's own
   * words. Anything else is sent as it is, and `null` sends none. Default: what the reply holds implies.
   */
  stop?: string | null;
  /** Default: a token for every four characters. A reply over the request's output limit is cut off there. */
  usage?: Partial<ScriptedUsage>;
  /** Answers with this HTTP error, whose message is `text`. It is not billed. */
  status?: number;
  /** The body of that error, in place of the protocol's usual one. */
  body?: Json;
  /** The events to stream, in place of those that the other fields would give. A string is sent as it is. */
  events?: Json[];
  headers?: Record<string, string>;
  /** Sends the reply as far as the end of `after`, which is in its text, and the rest once `until()` has resolved. */
  hold?: { after: string; until(): unknown };
  /** Leaves out the stream's ending, and then closes it normally, or resets the connection. */
  breaks?: "close" | "reset";
  /** Sends the ending a second time, with this reason. */
  repeats?: string;
}

/** A string stands for `{ text }`. */
export type Script = (request: ScriptedRequest) => ScriptedReply | string | Promise<ScriptedReply | string>;

/** Replies to give in order. */
export type Replies = readonly (ScriptedReply | string)[];
