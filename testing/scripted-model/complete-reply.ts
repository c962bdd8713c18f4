import type { CompleteReply, Protocol } from "./protocol.js";
import type { ScriptedReply, ScriptedRequest } from "./script.js";

const CHARACTERS_IN_A_TOKEN = 4;

/** A reply streams in about this many pieces. */
const PIECES = 4;

const tokensIn = (text: string): number => Math.ceil(text.length / CHARACTERS_IN_A_TOKEN);

function piecesOf(text: string): string[] {
  const characters = [...text];
  const size = Math.ceil(characters.length / PIECES);
  return Array.from({ length: PIECES }, (_, i) => characters.slice(i * size, (i + 1) * size).join("")).filter(Boolean);
}

/** Fills in a reply's defaults, and cuts it at the request's output limit as a provider would. */
export function completeReply(reply: ScriptedReply, request: ScriptedRequest, { stops }: Protocol): CompleteReply {
  const { index, model, system, messages, maxOutputTokens: limit = Number.POSITIVE_INFINITY } = request;
  const { text = "", toolCalls = [], usage = {} } = reply;
  const calls = toolCalls.map(({ name, input = {}, arguments: given = JSON.stringify(input) }, i) => ({
    id: `call_${index}_${i}`,
    name,
    arguments: given,
  }));
  const wanted = usage.output ?? tokensIn(text + calls.map((call) => call.arguments).join(""));
  const cut = wanted > limit;
  const implied = calls.length > 0 ? "tool_calls" : "completed";
  const stop = cut ? "max_tokens" : reply.stop === undefined ? implied : reply.stop;
  return {
    id: `reply_${index}`,
    model,
    pieces: piecesOf(cut ? text.slice(0, Math.floor((text.length * limit) / wanted)) : text),
    calls: cut ? [] : calls,
    stop: stop === null ? null : (stops[stop] ?? stop),
    refused: stop === "refusal",
    usage: {
      input: usage.input ?? tokensIn(system + messages.map((message) => message.text).join("")),
      output: Math.min(wanted, limit),
      cacheRead: usage.cacheRead ?? 0,
    },
  };
}
