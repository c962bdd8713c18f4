import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { messageOf } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { anthropic } from "./anthropic.js";
import { completeReply } from "./complete-reply.js";
import { google } from "./google.js";
import { openai } from "./openai.js";
import { openaiCompatible } from "./openai-compatible.js";
import { fieldsOf } from "./protocol.js";
import type { Script, ScriptedReply, ScriptedRequest } from "./script.js";

type Replies = readonly (ScriptedReply | string)[];

export interface ScriptedModel {
  readonly url: string;
  /** The variables that point every provider at this endpoint, each with a made-up key. */
  readonly env: Record<string, string>;
  readonly requests: readonly ScriptedRequest[];
  /** Replaces the script, and forgets the requests so far. */
  play(script: Script | Replies): void;
  /** What the requests so far would cost, in dollars, at these prices for a million tokens. */
  bill(price: { input: number; output: number }): number;
  close(): Promise<void>;
}

const protocols = [anthropic, openai, google, openaiCompatible];

const KEY = "scripted-key-4f1c9a7e2b";

function inOrder(replies: Replies): Script {
  return ({ index }) => replies[index] ?? { status: 400, text: `the script has only ${replies.length} replies` };
}

function sendJson(response: ServerResponse, status: number, body: Json, headers?: Record<string, string>): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

function eventText(event: Json): string {
  const { type } = fieldsOf(event);
  return `${type === undefined ? "" : `event: ${type}\n`}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;
}

async function serve(
  incoming: IncomingMessage,
  response: ServerResponse,
  { script, requests }: { script: Script; requests: ScriptedRequest[] },
): Promise<void> {
  const [path = ""] = (incoming.url ?? "").split("?");
  const protocol = protocols.find((candidate) => candidate.path.test(path));
  if (protocol === undefined) return sendJson(response, 404, openai.error(404, `nothing is scripted at ${path}`));
  const body = (await json(incoming)) as Json;
  const read = protocol.read(fieldsOf(body), path);
  const prompt = read.messages.findLast(({ role }) => role === "user")?.text ?? "";
  const { headers } = incoming;
  const request: ScriptedRequest = { index: requests.length, protocol: protocol.name, ...read, prompt, headers, body };
  requests.push(request);

  const given = await script(request);
  const reply = typeof given === "string" ? { text: given } : given;
  if (reply.status !== undefined) {
    const error = protocol.error(reply.status, reply.text ?? "scripted error");
    return sendJson(response, reply.status, error, reply.headers);
  }
  const answer = completeReply(reply, request, protocol);
  // Billed whether or not the caller is still there.
  request.usage = answer.usage;
  const whole = protocol.whole?.(answer, path);
  if (whole !== undefined) return sendJson(response, 200, whole, reply.headers);

  const { content, ending } = protocol.stream(answer);
  if (reply.repeats !== undefined) {
    ending.push(...protocol.stream(completeReply({ ...reply, stop: reply.repeats }, request, protocol)).ending);
  }
  response.writeHead(200, { "content-type": "text/event-stream", ...reply.headers });
  const text = [...content, ...(reply.breaks === undefined ? ending : [])].map(eventText).join("");
  if (reply.breaks === "reset") response.write(text, () => response.destroy());
  else response.end(text);
}

/**
 * Starts an HTTP endpoint on this machine that speaks the streaming protocols of Anthropic, OpenAI, Google and
 * OpenAI-compatible servers, and answers from a script: a list of replies, or a function of the request.
 */
export async function scriptedModel(first: Script | Replies = []): Promise<ScriptedModel> {
  const start = (script: Script | Replies): { script: Script; requests: ScriptedRequest[] } => ({
    script: typeof script === "function" ? script : inOrder(script),
    requests: [],
  });
  let playing = start(first);
  const server = createServer((incoming, response) => {
    // A 400 is not retried, so a script that throws fails its step at once.
    serve(incoming, response, playing).catch((error) => {
      if (response.headersSent) response.destroy();
      else sendJson(response, 400, anthropic.error(400, `the script threw: ${messageOf(error)}`));
    });
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4_096 }), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    env: {
      ANTHROPIC_BASE_URL: `${url}/v1`,
      ANTHROPIC_API_KEY: KEY,
      OPENAI_BASE_URL: `${url}/v1`,
      OPENAI_API_KEY: KEY,
      GOOGLE_GENERATIVE_AI_BASE_URL: `${url}/v1beta`,
      GOOGLE_GENERATIVE_AI_API_KEY: KEY,
      OPENAI_COMPATIBLE_BASE_URL: `${url}/v1`,
      OPENAI_COMPATIBLE_API_KEY: KEY,
    },
    get requests() {
      return playing.requests;
    },
    play(script) {
      playing = start(script);
    },
    bill: ({ input, output }) =>
      playing.requests.reduce((sum, { usage }) => sum + (usage ? usage.input * input + usage.output * output : 0), 0) /
      1e6,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
