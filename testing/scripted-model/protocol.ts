import { isRecord, type Json } from "../../contracts/json.js";
import type { ProtocolName, ScriptedMessage, ScriptedRequest, ScriptedUsage } from "./script.js";

/** A reply with every default filled in. */
export interface CompleteReply {
  id: string;
  model: string;
  reasoning?: string;
  /** The text, in the pieces that are streamed. */
  pieces: string[];
  calls: { id: string; name: string; arguments: string }[];
  /** The stop reason, as this protocol spells it. */
  stop: string | null;
  refused: boolean;
  usage: ScriptedUsage & { cacheRead: number };
}

/** An object in a request's JSON body, whose fields are not checked. */
export type RequestFields = Record<string, unknown>;

export interface RequestContext {
  model: string;
  /** The script has paused a reply, which any model may be sent back to continue. */
  paused: boolean;
}

export interface Protocol {
  name: ProtocolName;
  path: RegExp;
  /** How this protocol spells the stop reasons that a script gives. */
  stops: Record<string, string>;
  read(
    body: RequestFields,
    path: string,
  ): Pick<ScriptedRequest, "model" | "system" | "messages" | "tools" | "maxOutputTokens">;
  /** Gives each reason for which the provider would refuse a request. */
  refusals(body: RequestFields, context: RequestContext): Iterable<string>;
  /** The provider's way to count a request's input tokens, if it has one. */
  counting?: {
    path: RegExp;
    /** The fields that the body may have. */
    fields: string[];
    /** Returns the request that is to be counted, if the body only wraps it. */
    unwrap?(body: RequestFields): RequestFields;
    answer(tokens: number): Json;
  };
  /** The events of a reply. `ending` holds the last ones, which mark the reply as complete. */
  stream(reply: CompleteReply, body: RequestFields): { content: Json[]; ending: Json[] };
  /** The reply in one piece, for a path that asks for no stream. */
  whole?(reply: CompleteReply, path: string): Json | undefined;
  error(status: number, message: string): Json;
}

export const fieldsOf = (value: unknown): RequestFields => (isRecord(value) ? value : {});

export const listOf = (value: unknown): RequestFields[] => (Array.isArray(value) ? value.map(fieldsOf) : []);

/** The text of content that is a string, or a list of parts. */
export const textOf = (content: unknown): string =>
  typeof content === "string"
    ? content
    : listOf(content)
        .map(({ text }) => text ?? "")
        .join("");

/** The blocks of content that is a string, or a list of them. */
export const blocksOf = (content: unknown): RequestFields[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : listOf(content);

/** The values of the parts that have this key, which is how Google's protocol tells a part's kind. */
export const partsWith = (key: string, parts: unknown): RequestFields[] =>
  listOf(parts).flatMap((part) => (key in part ? [fieldsOf(part[key])] : []));

export function message(role: ScriptedMessage["role"], text: string, rest?: Partial<ScriptedMessage>): ScriptedMessage {
  return { role, text, toolCalls: [], files: [], ...rest };
}

export function filesIn(urls: unknown[]): ScriptedMessage["files"] {
  return urls.flatMap((url) => {
    const [, mediaType, base64] = /^data:(.*?);base64,(.*)$/s.exec(String(url)) ?? [];
    return mediaType === undefined || base64 === undefined ? [] : [{ mediaType, base64 }];
  });
}
