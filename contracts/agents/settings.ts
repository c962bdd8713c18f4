import { isRecord, type JsonObject } from "../json.js";
import { amount, integerFrom, listOf, name, oneOf, type Rule, type Rules, refined, required, rule } from "../rules.js";

/** `toolName` is a tool's id, or the name under which the model sees it. */
export type ToolChoice = "auto" | "none" | "required" | { type: "tool"; toolName: string };

/** How a model generates, under the names that the AI SDK gives these settings. */
export type AgentSettings = {
  temperature?: number;
  topP?: number;
  topK?: number;
  seed?: number;
  stopSequences?: readonly string[];
  /** `"required"` and a named tool hold for the first generation only, so that the model can go on to answer. */
  toolChoice?: ToolChoice;
  /** By provider, such as `{ anthropic: { effort: "low" } }`. Each adapter reads its own, so a fallback can have some. */
  providerOptions?: Record<string, JsonObject>;
};

const toolChoice: Rule = {
  wanted: '"auto", "none", "required" or { type: "tool", toolName }',
  holds: (value) => isRecord(value) || oneOf("auto", "none", "required").holds(value),
  fields: { type: required(oneOf("tool")), toolName: required(name) },
};

const optionsOfProvider = rule("an object of one provider's options", isRecord);

const providerOptions = refined(rule("an object with each provider's options", isRecord), (given: object, walker) => {
  for (const [provider, options] of Object.entries(given)) {
    if (options !== undefined) walker.checkAt(provider, optionsOfProvider, options);
  }
  return given;
});

export const settingsRules: Rules = {
  temperature: amount,
  topP: rule("a number from 0 to 1", (value) => amount.holds(value) && (value as number) <= 1),
  topK: integerFrom(0),
  seed: rule("an integer", Number.isSafeInteger),
  stopSequences: listOf(name),
  toolChoice,
  providerOptions,
} satisfies Record<keyof AgentSettings, Rule>;

/** Whether a choice obliges the model to call a tool. */
export const isForced = (choice: ToolChoice | undefined): boolean => choice === "required" || isRecord(choice);
