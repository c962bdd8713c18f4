// The AI SDK's provider interface has had three versions that are still in use. Perdure speaks v3, and translates for
// the other two. A model does not check which it is given: one of v4 silently drops a file that is in the form of v3.
import { RunError } from "../../../contracts/errors.js";
import { describeValue, listChoices } from "../../../contracts/text.js";
import type { SdkModel } from "../../../definition/agent-config.js";
import { withoutFetchTimeouts } from "../../../internals/undici-timeouts.js";
import type { PromptPart, ProviderModel, SdkCallOptions, StreamPart } from "./model.js";

type ResultPart = Extract<Extract<PromptPart, { type: "tool-result" }>["output"], { type: "content" }>["value"][number];
type ResultFile = Extract<ResultPart, { type: "file-data" | "image-data" }>;
type Finish = Extract<StreamPart, { type: "finish" }>;

/** How another version differs from v3, in all that Perdure sends and reads. `Event` is what its streams hold. */
interface Translation<Event> {
  part?(part: PromptPart): object;
  resultFile(file: ResultFile): object;
  events(event: Event): StreamPart[];
}

interface V2Finish extends Pick<Finish, "type" | "providerMetadata"> {
  finishReason: Finish["finishReason"]["unified"] | "unknown";
  usage: { inputTokens?: number; outputTokens?: number; totalTokens?: number; cachedInputTokens?: number };
}

/** In v2, the packages for Anthropic and Bedrock leave the cache out of the input, and give its writes as metadata. */
function usageFromV2({ usage, providerMetadata: { anthropic, bedrock } = {} }: V2Finish): Finish["usage"] {
  const { inputTokens = 0, outputTokens, totalTokens, cachedInputTokens: cacheRead } = usage;
  const { cacheWriteInputTokens } = (bedrock?.usage ?? {}) as { cacheWriteInputTokens?: number };
  const cacheWrite = Number(anthropic?.cacheCreationInputTokens ?? cacheWriteInputTokens ?? 0);
  const isApart = anthropic !== undefined || bedrock !== undefined || (cacheRead ?? 0) > inputTokens;
  const total = inputTokens + (isApart ? (cacheRead ?? 0) + cacheWrite : 0);
  return {
    inputTokens: { total, noCache: undefined, cacheRead, cacheWrite },
    outputTokens: { total: outputTokens, text: undefined, reasoning: undefined },
    raw: { total_tokens: totalTokens },
  };
}

interface V2Start {
  type: "stream-start";
  warnings?: { type: string; setting?: string; details?: string }[];
}

const v2: Translation<Exclude<StreamPart, { type: "finish" | "stream-start" }> | V2Finish | V2Start> = {
  resultFile: ({ data, mediaType }) => ({ type: "media", data, mediaType }),
  events(event) {
    if (event.type === "stream-start") {
      const warnings = (event.warnings ?? []).flatMap(({ setting: feature, details }) =>
        feature === undefined ? [] : [{ type: "unsupported", feature, details } as const],
      );
      return [{ ...event, warnings }];
    }
    if (event.type !== "finish") return [event];
    const unified = event.finishReason === "unknown" ? "other" : event.finishReason;
    return [{ ...event, finishReason: { unified, raw: undefined }, usage: usageFromV2(event) }];
  },
};

/** Content that only its provider understands, and wants back. A transcript keeps it as reasoning with no text. */
interface V4Custom extends Pick<Finish, "providerMetadata"> {
  type: "custom";
  kind: string;
}

const v4: Translation<StreamPart | V4Custom> = {
  part(part) {
    if (part.type === "file") return { ...part, data: { type: "data", data: part.data } };
    const { custom, ...providerOptions } = part.providerOptions ?? {};
    return part.type === "reasoning" && custom ? { type: "custom", kind: custom.kind, providerOptions } : part;
  },
  resultFile: (file) => ({ ...file, type: "file", data: { type: "data", data: file.data } }),
  events(event) {
    if (event.type === "custom") {
      const { kind, providerMetadata } = event;
      return [{ type: "reasoning-start", id: kind, providerMetadata: { ...providerMetadata, custom: { kind } } }];
    }
    // A stream that broke off has a `finish` of this kind in v4, and none in v3.
    return event.type === "finish" && (event.finishReason.unified as string) === "interrupted" ? [] : [event];
  },
};

function translatePart<Event>(part: PromptPart, translation: Translation<Event>): object {
  if (part.type !== "tool-result" || part.output.type !== "content") return translation.part?.(part) ?? part;
  const value = part.output.value.map((each) =>
    each.type === "file-data" || each.type === "image-data" ? translation.resultFile(each) : each,
  );
  return { ...part, output: { ...part.output, value } };
}

type DoStream = (model: SdkModel, options: SdkCallOptions) => ReturnType<ProviderModel["doStream"]>;

const translating =
  <Event>(translation: Translation<Event>): DoStream =>
  async (model, options) => {
    const prompt = options.prompt.map((message) =>
      message.role === "system"
        ? message
        : { ...message, content: message.content.map((part) => translatePart(part, translation)) },
    );
    const { stream } = (await model.doStream({ ...options, prompt } as never)) as { stream: ReadableStream<Event> };
    const translate = new TransformStream<Event, StreamPart>({
      transform(event, controller) {
        for (const each of translation.events(event)) controller.enqueue(each);
      },
    });
    return { stream: stream.pipeThrough(translate) };
  };

const versions = new Map<string, DoStream>([
  ["v2", translating(v2)],
  ["v3", (model, options) => (model as ProviderModel).doStream(options)],
  ["v4", translating(v4)],
]);

/** Returns the model with a `doStream` that speaks v3, and that only its `abortSignal` cuts short. */
export function callable(model: SdkModel): ProviderModel {
  const { specificationVersion, provider, modelId } = model;
  const call = versions.get(specificationVersion);
  if (call === undefined) {
    throw new RunError(
      "no_route",
      `the model "${modelId}" of "${provider}" implements the AI SDK's specification ${describeValue(specificationVersion)}. ` +
        `Perdure supports ${listChoices([...versions.keys()])}. Install a release of its package that implements one of those.`,
    );
  }
  const doStream: ProviderModel["doStream"] = (options) => withoutFetchTimeouts(() => call(model, options));
  return new Proxy(model, {
    get: (_, key) => (key === "doStream" ? doStream : Reflect.get(model, key)),
  }) as ProviderModel;
}
