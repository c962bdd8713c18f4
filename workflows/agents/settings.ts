import type { RequestedCall } from "../../contracts/agents/model-call.js";
import { type AgentSettings, isForced, settingsRules, type ToolChoice } from "../../contracts/agents/settings.js";
import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { fieldProblems } from "../../contracts/rules.js";
import { listChoices } from "../../contracts/text.js";
import { isPlainJson } from "../../contracts/values.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import type { StepContext } from "../context.js";
import { evaluate, wrongResult } from "../evaluate.js";
import { Value } from "../value.js";

type Offered = readonly { name: string; id: string }[];

/** Returns a copy without what is `undefined`, at any depth, so that equal settings have the same key in the cache. */
function compact(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(compact);
  if (Object.prototype.toString.call(value) !== "[object Object]") return value;
  const members = Object.entries(value as object).filter(([, member]) => member !== undefined);
  return Object.fromEntries(members.map(([key, member]) => [key, compact(member)]));
}

/** Returns a step's settings as plain JSON, or `undefined` if it has none. */
export async function evaluateSettings(ctx: StepContext, { settings }: AgentStep): Promise<AgentSettings | undefined> {
  const given = typeof settings === "function" ? await evaluate(ctx, "settings", settings) : settings;
  if (given === undefined) return undefined;
  if (!isRecord(given)) throw wrongResult("settings", "an object", given);
  const problems = fieldProblems(given, settingsRules, "settings.");
  if (problems.length > 0) throw new RunError("input_invalid", problems.join("; "));
  const { wire } = Value.of(compact(given), "input").encoded;
  if (!isPlainJson(wire)) throw new RunError("input_invalid", '"settings.providerOptions" must hold only plain JSON');
  return Object.keys(wire as object).length > 0 ? (wire as AgentSettings) : undefined;
}

/** Returns a choice with its tool named as the model sees it. Throws if the step's tools cannot meet it. */
export function resolveToolChoice(choice: ToolChoice | undefined, offers: Offered): ToolChoice | undefined {
  if (isForced(choice) && offers.length === 0) {
    throw new RunError("input_invalid", '"settings.toolChoice" asks for a call, but the step has no "tools"');
  }
  if (typeof choice !== "object") return choice;
  const { toolName } = choice;
  const offer = offers.find(({ id }) => id === toolName) ?? offers.find(({ name }) => name === toolName);
  if (offer !== undefined) return { type: "tool", toolName: offer.name };
  const choices = listChoices(offers.map(({ id }) => id));
  throw new RunError("input_invalid", `"settings.toolChoice" names ${JSON.stringify(toolName)}. Tools: ${choices}.`);
}

/** Says how a whole reply goes against the choice, if it does. Some servers ignore it, and some models cannot be bound. */
export function breachOf(choice: ToolChoice | undefined, calls: RequestedCall[]): string | undefined {
  if (choice === "none") return calls.length > 0 ? 'the model called a tool, though "toolChoice" is "none"' : undefined;
  if (choice === "required" && calls.length === 0) return 'the model called no tool, though "toolChoice" is "required"';
  if (typeof choice !== "object" || calls.some(({ name }) => name === choice.toolName)) return undefined;
  return `the model did not call "${choice.toolName}", which "toolChoice" names`;
}
