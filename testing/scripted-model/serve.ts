import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { Json } from "../../contracts/json.js";
import { anthropic } from "./anthropic.js";
import { completeReply, inputTokensOf } from "./complete-reply.js";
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

export function sendJson(response: ServerResponse, status: number, body: Json, headers?: Record<string, string>): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

function eventText(event: Json): string {
  const { type } = fieldsOf(event);
  return `${type === undefined ? "" : `event: ${type}\n`}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;
}

function sendEvents(response: ServerResponse, events: Json[], { headers, breaks }: ScriptedReply): void {
  response.writeHead(200, { "content-type": "text/event-stream", ...headers });
  const text = events.map(eventText).join("");
  if (breaks === "reset") response.write(text, () => response.destroy());
  else response.end(text);
}

function sendReply(
  response: ServerResponse,
  reply: ScriptedReply,
  request: ScriptedRequest,
  protocol: Protocol,
  path: string,
): void {
  const answer = completeReply(reply, request, protocol);
  // Billed whether or not the caller is still there.
  request.usage = answer.usage;
  const whole = protocol.whole?.(answer, path);
  if (whole !== undefined) return sendJson(response, 200, whole, reply.headers);

  const body = fieldsOf(request.body);
  const { content, ending } = protocol.stream(answer, body);
  if (reply.repeats !== undefined) {
    ending.push(...protocol.stream(completeReply({ ...reply, stop: reply.repeats }, request, protocol), body).ending);
  }
  sendEvents(response, reply.events ?? [...content, ...(reply.breaks === undefined ? ending : [])], reply);
}

/** Answers one HTTP request: with the provider's refusal, with a count of tokens, or from the script. */
export async function serve(incoming: IncomingMessage, response: ServerResponse, playing: Playing): Promise<void> {
  const [path = ""] = (incoming.url ?? "").split("?");
  const protocol = protocols.find((candidate) => candidate.path.test(path) || candidate.counting?.path.test(path));
  if (protocol === undefined) return sendJson(response, 404, openai.error(404, `nothing is scripted at ${path}`));
  const counting = protocol.path.test(path) ? undefined : protocol.counting;
  const body = (await json(incoming)) as Json;
  const fields = counting?.unwrap?.(fieldsOf(body)) ?? fieldsOf(body);
  const read = protocol.read(fields, path);
  const prompt = read.messages.findLast(({ role }) => role === "user")?.text ?? "";
  const received = { protocol: protocol.name, ...read, prompt, headers: incoming.headers, body };

  const unknown = Object.keys(fieldsOf(body)).filter((field) => counting?.fields.includes(field) === false);
  const [reason] = [
    ...illFormedText(body),
    ...unknown.map((field) => `${field}: a request to count tokens has no such field`),
    ...protocol.refusals(fields, { model: read.model, paused: playing.paused }),
  ];
  if (reason !== undefined) {
    playing.refused.push({ reason, ...received });
    return sendJson(response, 400, protocol.error(400, reason));
  }
  if (counting !== undefined) {
    const usage = { input: inputTokensOf(read), output: 0 };
    playing.counts.push({ index: playing.counts.length, ...received, usage });
    return sendJson(response, 200, counting.answer(usage.input));
  }

  const request: ScriptedRequest = { index: playing.requests.length, ...received };
  playing.requests.push(request);
  const given = await playing.script(request);
  const reply = typeof given === "string" ? { text: given } : given;
  if (reply.status !== undefined) {
    const error = reply.body ?? protocol.error(reply.status, reply.text ?? "scripted error");
    return sendJson(response, reply.status, error, reply.headers);
  }
  playing.paused ||= /"(pause|pause_turn|compaction)"/.test(JSON.stringify([reply.stop, reply.events]));
  const { input, cacheRead, cacheWrite } = reply.usage ?? {};
  const cached =
    protocol === anthropic && (input ?? cacheRead ?? cacheWrite) === undefined && playing.cache?.use(fields);
  sendReply(response, { ...reply, usage: { ...cached, ...reply.usage } }, request, protocol, path);
}
