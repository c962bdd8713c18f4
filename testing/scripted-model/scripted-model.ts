import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { TokenPrice } from "../../contracts/agents/adapters.js";
import type { Json } from "../../contracts/json.js";
import { PromptCache } from "./prompt-cache.js";
import type { RefusedRequest, Replies, Script, ScriptedRequest, ScriptedUsage } from "./script.js";
import { type Playing, scriptFailure, serve } from "./serve.js";

export interface ScriptedModel {
  readonly url: string;
  /** The variables that point every provider at this endpoint, each with a made-up key. */
  readonly env: Record<string, string>;
  /** The requests that have reached the script. */
  readonly requests: readonly ScriptedRequest[];
  /** The requests that the provider would have refused, since the endpoint started. */
  readonly refused: readonly RefusedRequest[];
  /** The requests to count tokens, each with its answer as `usage.input`. They are free. */
  readonly counts: readonly ScriptedRequest[];
  /** Replaces the script, and forgets the requests, the counts and the prompt cache. */
  play(script: Script | Replies): void;
  /** What the requests so far would cost, in dollars, at these prices for a million tokens. */
  bill(price: TokenPrice): number;
  close(): Promise<void>;
}

export interface ScriptedModelOptions {
  /** Keeps a prompt cache by Anthropic's rules, and reports its reads and writes as usage. Default: false. */
  promptCache?: boolean;
}

const KEY = "scripted-key-4f1c9a7e2b";

function inOrder(replies: Replies): Script {
  return ({ index }) => replies[index] ?? { status: 400, text: `the script has only ${replies.length} replies` };
}

function microUsd(usage: ScriptedUsage, { input, output, cacheRead = input, cacheWrite = input }: TokenPrice): number {
  const { cacheRead: read = 0, cacheWrite: written = 0 } = usage;
  return (usage.input - read - written) * input + read * cacheRead + written * cacheWrite + usage.output * output;
}

async function respond(incoming: IncomingMessage, response: ServerResponse, playing: Playing): Promise<void> {
  const [path = ""] = (incoming.url ?? "").split("?");
  const { status, headers, first, rest, resets } = await json(incoming)
    .then((body) => serve({ path, headers: incoming.headers, body: body as Json }, playing))
    .catch(scriptFailure);
  response.writeHead(status, headers);
  if (rest !== undefined) await new Promise((sent) => response.write(first, sent));
  const last = rest === undefined ? first : await rest();
  if (resets) response.write(last, () => response.destroy());
  else response.end(last);
}

/**
 * Starts an HTTP endpoint on this machine that speaks the streaming protocols of Anthropic, OpenAI, Google and
 * OpenAI-compatible servers, and answers from a script: a list of replies, or a function of the request. A request
 * that its provider would refuse gets a 400.
 */
export async function scriptedModel(
  first: Script | Replies = [],
  options: ScriptedModelOptions = {},
): Promise<ScriptedModel> {
  const refused: RefusedRequest[] = [];
  const start = (script: Script | Replies): Playing => ({
    script: typeof script === "function" ? script : inOrder(script),
    requests: [],
    counts: [],
    refused,
    paused: false,
    cache: options.promptCache ? new PromptCache() : undefined,
  });
  let playing = start(first);
  const server = createServer((incoming, response) => {
    respond(incoming, response, playing).catch(() => response.destroy());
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
    refused,
    get counts() {
      return playing.counts;
    },
    play(script) {
      playing = start(script);
    },
    bill: (price) => playing.requests.reduce((sum, { usage }) => sum + (usage ? microUsd(usage, price) : 0), 0) / 1e6,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
