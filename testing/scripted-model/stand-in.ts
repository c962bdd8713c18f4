// `testRun`'s scripted model is the scripted endpoint without its socket. Each adapter's own package builds the request
// and reads the reply, through a `fetch` that calls `serve`. So prices, windows and refusals are those of the real name.
import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import { own } from "../../activities/agents/external/find-adapter.js";
import type { Model } from "../../activities/agents/models/model.js";
import { providers } from "../../activities/agents/models/providers.js";
import { callModel, type ModelRequest } from "../../contracts/agents/model-call.js";
import { isRecord } from "../../contracts/json.js";
import type { Invocation } from "../../contracts/operations.js";
import { clip, describeValue, listChoices } from "../../contracts/text.js";
import { type AgentConfig, isSdkModel } from "../../definition/agent-config.js";
import { scriptKey } from "../script-key.js";
import type { Replies, Script, ScriptedRequest } from "./script.js";
import { type Outgoing, type Playing, scriptFailure, serve } from "./serve.js";

/** One script for the whole run, or one for each step: by its path, by its path with `[*]` for each index, or by its id. */
export type ModelScript = Script | Replies | Readonly<Record<string, Script | Replies>>;

const isScript = (given: unknown): given is Script | Replies => typeof given === "function" || Array.isArray(given);

/** Nothing is sent there, but the providers' packages need a URL. */
const BASE_URL = "http://scripted.invalid/v1";

/** Returns the response that a `fetch` would give. Its body fails when `signal` aborts, as a real one does. */
function responseOf({ status, headers, first, rest, resets }: Outgoing, signal?: AbortSignal | null): Response {
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      signal?.addEventListener("abort", () => controller.error(signal.reason));
      controller.enqueue(Buffer.from(first));
    },
    async pull(controller) {
      // The reader takes what it has been sent before anything else happens.
      if (rest !== undefined || resets) await nextTurn();
      if (rest !== undefined) controller.enqueue(Buffer.from(await rest()));
      if (!resets) return controller.close();
      await nextTurn();
      controller.error(new TypeError("terminated"));
    },
  });
  return new Response(body, { status, headers });
}

/** Stands in for every model of one test's run. */
export class StandIn {
  private readonly playing: Playing;
  private readonly call = new AsyncLocalStorage<ModelRequest>();
  /** By a script's key: how many replies of its list have been given. */
  private readonly given = new Map<string, number>();

  /** `onMistake` is told of a script that throws, has run out or is missing. */
  constructor(
    private readonly scripts: ModelScript,
    private readonly config: AgentConfig,
    private readonly onMistake: (error: unknown) => void,
  ) {
    if (!isScript(scripts) && !(isRecord(scripts) && Object.values(scripts).every(isScript))) {
      throw new TypeError(
        "testRun's options: `model` must be a list of replies, a function of the request, or an object with one of " +
          `those for each step, not ${describeValue(scripts)}`,
      );
    }
    this.playing = { script: (request) => this.reply(request), requests: [], counts: [], refused: [], paused: false };
  }

  get requests(): readonly ScriptedRequest[] {
    return this.playing.requests;
  }

  /** Runs an operation, so that a request which it makes is known to be of its step. */
  during<T>({ op, request }: Invocation, run: () => T): T {
    return op === callModel.name ? this.call.run(request as ModelRequest, run) : run();
  }

  /** Returns a model of the adapter's own provider if that is built in, and otherwise an OpenAI-compatible one. */
  async modelFor(adapter: string): Promise<Model> {
    const configured = own(this.config.adapters, adapter);
    const [, prefix = "", named = adapter] = /^([^/]+)\/(.+)$/.exec(adapter) ?? [];
    const [vendor = "", modelId] = isSdkModel(configured)
      ? [configured.provider.split(".")[0], configured.modelId]
      : [prefix, named];
    const provider = providers.get(vendor) ?? providers.get("openai-compatible");
    const model = (await provider?.(modelId, {
      baseURL: BASE_URL,
      apiKey: "scripted-key-4f1c9a7e2b",
      fetch: (url, init) => this.fetch(adapter, String(url), init),
    })) as Model;
    return isSdkModel(configured) ? { ...model, vendor } : model;
  }

  private async fetch(adapter: string, url: string, { headers, body, signal }: RequestInit = {}): Promise<Response> {
    signal?.throwIfAborted();
    const { step, summarize } = this.call.getStore() ?? {};
    const asker = { step, adapter, summarizes: summarize && (true as const) };
    const incoming = { path: new URL(url).pathname, headers: Object.fromEntries(new Headers(headers)), ...asker };
    const outgoing = await new Promise<Outgoing>((resolve, reject) => {
      signal?.addEventListener("abort", () => reject(signal.reason));
      serve({ ...incoming, body: JSON.parse(String(body)) }, this.playing).then(resolve, (error) => {
        this.onMistake(error);
        resolve(scriptFailure(error));
      });
    });
    return responseOf(outgoing, signal);
  }

  private scriptFor(step: string): [key: string, script: Script | Replies] {
    const { scripts } = this;
    if (isScript(scripts)) return ["", scripts];
    const key = scriptKey(scripts, step);
    if (key !== undefined) return [key, scripts[key] as Script | Replies];
    const known = listChoices(Object.keys(scripts));
    throw new Error(`testRun: the step '${step}' calls a model, and \`model\` has no script for it. It has: ${known}.`);
  }

  private reply(request: ScriptedRequest): ReturnType<Script> {
    const { step = "", prompt } = request;
    const [key, script] = this.scriptFor(step);
    if (typeof script === "function") return script(request);
    const index = this.given.get(key) ?? 0;
    this.given.set(key, index + 1);
    const reply = script[index];
    if (reply !== undefined) return reply;
    throw new Error(
      `testRun: the step '${step}' needs reply ${index + 1} of a script that has ${script.length}. ` +
        `Its last prompt is ${JSON.stringify(clip(prompt, 200))}.`,
    );
  }
}
