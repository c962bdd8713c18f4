import type { CompleteReply, Protocol } from "./protocol.js";
import type { ScriptedReply, ScriptedRequest } from "./script.js";

const CHARACTERS_IN_A_TOKEN = 4;

/** A reply streams in about this many pieces. */
const PIECES = 4;

export const tokensIn = (characters: number): number => Math.ceil(characters / CHARACTERS_IN_A_TOKEN);

/** Only the text of the system prompt and of the messages counts. */
export const inputTokensOf = ({ system, messages }: Pick<ScriptedRequest, "system" | "messages">): number =>
  tokensIn(messages.reduce((sum, { text }) => sum + text.length, system.length));

/** Requests are counted from 0 again with each script, but a provider never gives one conversation an id twice. */
function unusedNumber({ index, body }: ScriptedRequest): string {
  const sent = JSON.stringify(body);
  let number = String(index);
  while (sent.includes(`call_${number}_`) || sent.includes(`reply_${number}"`)) number += "x";
  return number;
}

/** Returns how much of a reply's text is sent before it is held. */
export function heldAt({ text = "", hold }: ScriptedReply): number {
  if (hold === undefined) return 0;
  const index = text.indexOf(hold.after);
  if (index < 0) throw new Error(`a reply is held after ${JSON.stringify(hold.after)}, which is not in its text`);
  return index + hold.after.length;
}

export function piecesOf(text: string): string[] {
  const characters = [...text];
  const size = Math.ceil(characters.length / PIECES);
  return Array.from({ length: PIECES }, (_, i) => characters.slice(i * size, (i + 1) * size).join("")).filter(Boolean);
}

/** Fills in a reply's defaults, and cuts it at the request's output limit as a provider would. */
export function completeReply(reply: ScriptedReply, request: ScriptedRequest, { stops }: Protocol): CompleteReply {
  const { model, maxOutputTokens: limit = Number.POSITIVE_INFINITY } = request;
  const { reasoning, text = "", toolCalls = [], usage = {} } = reply;
  const number = unusedNumber(request);
  const calls = toolCalls.map(({ id, name, input = {}, arguments: given = JSON.stringify(input) }, i) => ({
    id: id ?? `call_${number}_${i}`,
    name,
    arguments: given,
  }));
  const thought = reasoning?.length ?? 0;
  const wanted = usage.output ?? tokensIn(thought + text.length + calls.map((call) => call.arguments).join("").length);
  const cut = wanted > limit;
  const kept = Math.floor(cut ? ((thought + text.length) * limit) / wanted : thought + text.length);
  const said = text.slice(0, Math.max(kept - thought, 0));
  const implied = calls.length > 0 ? "tool_calls" : "completed";
  const stop = cut ? "max_tokens" : reply.stop === undefined ? implied : reply.stop;
  return {
    id: `reply_${number}`,
    model,
    reasoning: reasoning?.slice(0, kept),
    pieces: [said.slice(0, heldAt(reply)), said.slice(heldAt(reply))].flatMap(piecesOf),
    calls: cut ? [] : calls,
    stop: stop === null ? null : (stops[stop] ?? stop),
    refused: stop === "refusal",
    usage: {
      input: usage.input ?? inputTokensOf(request),
      output: Math.min(wanted, limit),
      cacheRead: usage.cacheRead ?? 0,
      ...(usage.cacheWrite ? { cacheWrite: usage.cacheWrite } : {}),
    },
  };
}
