import { messageOf } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { anthropic } from "./anthropic.js";
import { completeReply, heldAt, inputTokensOf, piecesOf } from "./complete-reply.js";
import { google } from "./google.js";
import { openai } from "./openai.js";
import { openaiCompatible } from "./openai-compatible.js";
import type { PromptCache } from "./prompt-cache.js";
import { fieldsOf, type Protocol } from "./protocol.js";
import { illFormedText } from "./refusals/rules.js";
import type { RefusedRequest, Script, ScriptedReply, ScriptedRequest } from "./script.js";

/** A script, and what has happened since it began. */
export interface Playing {
  script: Script;
  requests: ScriptedRequest[];
  counts: ScriptedRequest[];
  refused: RefusedRequest[];
  paused: boolean;
  cache?: PromptCache;
}

const protocols = [anthropic, openai, google, openaiCompatible];

/** An HTTP request, whose body has been parsed. */
export type Incoming = Pick<ScriptedRequest, "headers" | "body" | "step" | "adapter" | "summarizes"> & { path: string };

/** An HTTP response. Its body is `first`, and then, if it is held, what `rest` resolves to. */
export interface Outgoing {
  status: number;
  headers: Record<string, string>;
  first: string;
  rest?(): Promise<string>;
  /** The connection is reset after the body. */
  resets?: boolean;
}

function json(status: number, body: Json, headers?: Record<string, string>): Outgoing {
  return { status, headers: { "content-type": "application/json", ...headers }, first: JSON.stringify(body) };
}

/** A 400 is not retried, so a script that throws fails its step at once. */
export const scriptFailure = (error: unknown): Outgoing =>
  json(400, anthropic.error(400, `the script threw: ${messageOf(error)}`));

function eventText(event: Json): string {
  const { type } = fieldsOf(event);
  return `${type === undefined ? "" : `event: ${type}\n`}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;
}

function replyWith(reply: ScriptedReply, request: ScriptedRequest, protocol: Protocol, path: string): Outgoing {
  const answer = completeReply(reply, request, protocol);
  // Billed whether or not the caller is still there.
  request.usage = answer.usage;
  const whole = protocol.whole?.(answer, path);
  if (whole !== undefined) return json(200, whole, reply.headers);

  const body = fieldsOf(request.body);
  const { content, ending } = protocol.stream(answer, body);
  if (reply.repeats !== undefined) {
    ending.push(...protocol.stream(completeReply({ ...reply, stop: reply.repeats }, request, protocol), body).ending);
  }
  const events = (reply.events ?? [...content, ...(reply.breaks === undefined ? ending : [])]).map(eventText);
  const headers = { "content-type": "text/event-stream", ...reply.headers };
  const outgoing = { status: 200, headers, resets: reply.breaks === "reset" };
  const { hold, text = "" } = reply;
  if (hold === undefined) return { ...outgoing, first: events.join("") };

  // The events before the hold are those that the reply shares with one which says no more than that.
  const shorter = protocol.stream({ ...answer, pieces: piecesOf(text.slice(0, heldAt(reply))), calls: [] }, body);
  const shared = shorter.content.map(eventText);
  const count = events.findIndex((event, index) => event !== shared[index]);
  const rest = async (): Promise<string> => {
    await hold.until();
    return count < 0 ? "" : events.slice(count).join("");
  };
  return { ...outgoing, first: (count < 0 ? events : events.slice(0, count)).join(""), rest };
}

/** Answers one HTTP request: with the provider's refusal, with a count of tokens, or from the script. */
export async function serve({ path, ...incoming }: Incoming, playing: Playing): Promise<Outgoing> {
  const { body } = incoming;
  const protocol = protocols.find((candidate) => candidate.path.test(path) || candidate.counting?.path.test(path));
  if (protocol === undefined) return json(404, openai.error(404, `nothing is scripted at ${path}`));
  const counting = protocol.path.test(path) ? undefined : protocol.counting;
  const fields = counting?.unwrap?.(fieldsOf(body)) ?? fieldsOf(body);
  const read = protocol.read(fields, path);
  const prompt = read.messages.findLast(({ role }) => role === "user")?.text ?? "";
  const received = { protocol: protocol.name, ...read, prompt, ...incoming };

  const unknown = Object.keys(fieldsOf(body)).filter((field) => counting?.fields.includes(field) === false);
  const [reason] = [
    ...illFormedText(body),
    ...unknown.map((field) => `${field}: a request to count tokens has no such field`),
    ...protocol.refusals(fields, { model: read.model, paused: playing.paused }),
  ];
  if (reason !== undefined) {
    playing.refused.push({ reason, ...received });
    return json(400, protocol.error(400, reason));
  }
  if (counting !== undefined) {
    const usage = { input: inputTokensOf(read), output: 0 };
    playing.counts.push({ index: playing.counts.length, ...received, usage });
    return json(200, counting.answer(usage.input));
  }

  const request: ScriptedRequest = { index: playing.requests.length, ...received };
  playing.requests.push(request);
  const given = await playing.script(request);
  const reply = typeof given === "string" ? { text: given } : given;
  if (reply.status !== undefined) {
    const error = reply.body ?? protocol.error(reply.status, reply.text ?? "scripted error");
    return json(reply.status, error, reply.headers);
  }
  playing.paused ||= /"(pause|pause_turn|compaction)"/.test(JSON.stringify([reply.stop, reply.events]));
  const { input, cacheRead, cacheWrite } = reply.usage ?? {};
  const cached =
    protocol === anthropic && (input ?? cacheRead ?? cacheWrite) === undefined && playing.cache?.use(fields);
  return replyWith({ ...reply, usage: { ...cached, ...reply.usage } }, request, protocol, path);
}
