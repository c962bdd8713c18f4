import type { ModelRequest } from "../../../contracts/agents/model-call.js";
import { isForced } from "../../../contracts/agents/settings.js";
import { isRecord, wellFormed } from "../../../contracts/json.js";
import { type Model, type ProviderOptions, type SdkCallOptions, speaksAnthropic } from "./model.js";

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

/** Returns the type of thinking that the settings ask of Claude, such as `"adaptive"`, or `"enabled"` for a budget. */
export function thinkingOf({ settings }: ModelRequest): unknown {
  const thinking = settings?.providerOptions?.anthropic?.thinking;
  return isRecord(thinking) && thinking.type !== "disabled" ? thinking.type : undefined;
}

/** How a request asks for the step's `toolChoice`. */
interface Choosing extends Pick<SdkCallOptions, "tools" | "toolChoice"> {
  /** To add to the system prompt. */
  instruction?: string;
}

/**
 * The newest Claude models cannot be obliged to call a tool, and nor can any that has a thinking budget. Such a model is
 * offered only what it may call, and is told to. The interpreter checks every model's reply against the choice.
 */
export function chooseTools(tools: Choosing["tools"], request: ModelRequest, model: Model): Choosing {
  if (tools === undefined) return {};
  const choice = request.settings?.toolChoice;
  const unforceable = model.unforceable || (speaksAnthropic(model) && thinkingOf(request) === "enabled");
  if (!(isForced(choice) && unforceable)) {
    return { tools, toolChoice: typeof choice === "string" ? { type: choice } : choice };
  }
  if (typeof choice !== "object") return { tools, instruction: "You must call one of your tools in this reply." };
  return {
    tools: tools.filter(({ name }) => name === choice.toolName),
    instruction: `You must call the tool "${choice.toolName}" in this reply.`,
  };
}
