import type { ModelRequest } from "../../../contracts/agents/model-call.js";
import { isForced, type ToolChoice } from "../../../contracts/agents/settings.js";
import { wellFormed } from "../../../contracts/json.js";
import type { Model, ProviderOptions, SdkCallOptions } from "./model.js";

/** Merges each provider's options. A later layer's win. */
export function mergeProviderOptions(...layers: ProviderOptions[]): ProviderOptions {
  const merged: NonNullable<ProviderOptions> = {};
  for (const [provider, options] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    merged[provider] = { ...merged[provider], ...options };
  }
  return merged;
}

/** Returns the settings that go to the provider as they are. */
export function samplingOf({ settings = {} }: ModelRequest): Omit<SdkCallOptions, "prompt"> {
  const { temperature, topP, topK, seed, stopSequences = [] } = settings;
  return {
    temperature,
    topP,
    topK,
    seed,
    stopSequences: stopSequences.length > 0 ? wellFormed([...stopSequences]) : undefined,
  };
}

/** How a request asks for the step's `toolChoice`. */
interface Choosing extends Pick<SdkCallOptions, "tools" | "toolChoice"> {
  /** To add to the system prompt. */
  instruction?: string;
}

/**
 * The newest Claude models cannot be obliged to call a tool. Such a model is offered only what it may call, and is told
 * to. The interpreter checks every model's reply against the choice.
 */
export function chooseTools(tools: Choosing["tools"], choice: ToolChoice | undefined, model: Model): Choosing {
  if (tools === undefined) return {};
  if (!(isForced(choice) && model.unforceable)) {
    return { tools, toolChoice: typeof choice === "string" ? { type: choice } : choice };
  }
  if (typeof choice !== "object") return { tools, instruction: "You must call one of your tools in this reply." };
  return {
    tools: tools.filter(({ name }) => name === choice.toolName),
    instruction: `You must call the tool "${choice.toolName}" in this reply.`,
  };
}
