import type { StoredFile } from "../../contracts/agents/adapters.js";
import type { InputMessage, OfferedTool, RequestedCall } from "../../contracts/agents/model-call.js";
import { messageOf, RunError } from "../../contracts/errors.js";
import { isRecord, type JsonObject } from "../../contracts/json.js";
import { describeSchema } from "../../contracts/json-schema/describe.js";
import { shown, withRevived } from "../../contracts/json-schema/revive.js";
import { resolve, wrapSchema } from "../../contracts/json-schema/subschemas.js";
import { childPath, indexedPath } from "../../contracts/paths.js";
import { clip, listChoices } from "../../contracts/text.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import type { Tool } from "../../definition/tool.js";
import { routeOf, type ToolRef, type ToolRoute } from "../../definition/tool-route.js";
import { callTool } from "../calls/call-tool.js";
import type { StepContext } from "../context.js";
import { isCatchable, stopAt } from "../ended.js";
import { withRecord } from "../execution/records.js";
import { Value } from "../value.js";
import { isPlaceholder, placeholderFor } from "./failed-turn.js";
import type { Agent } from "./turn.js";

interface Offer extends OfferedTool {
  route: ToolRoute;
  endsTurn?: boolean;
  /** Providers take only objects as arguments, so any other input is asked for as `{ input }`. */
  wrapped: boolean;
  /** The input's own JSON Schema, by which its dates are revived. */
  input: JsonObject;
}

/** What every provider accepts as a name. */
const nameFor = (id: string): string =>
  id
    .replace(/[^\w-]/g, "_")
    .replace(/^(?=[\d-])/, "_")
    .slice(0, 60);

/** Refuses a tool whose input cannot be described, since its model could only guess the fields. */
function describeInput(ctx: StepContext, { id, inputSchema }: Tool): JsonObject {
  if (inputSchema === undefined) return { type: "object" };
  const described = describeSchema(inputSchema, ctx.execution.host.zodConverters);
  if (described.problem === undefined) return described.value;
  throw new RunError(
    "invalid_workflow",
    `the "inputSchema" of tool "${id}" cannot be shown to a model: ${described.problem}. Use a zod schema, or ` +
      "another that implements Standard JSON Schema.",
  );
}

function offersOf(tools: readonly ToolRef[] | undefined, ctx: StepContext): Offer[] {
  const names = new Set<string>();
  return (tools ?? []).map(routeOf).map((route) => {
    const { id, description } = route.tool;
    let name = nameFor(id);
    for (let n = 2; names.has(name); n++) name = `${nameFor(id)}_${n}`;
    names.add(name);
    const input = describeInput(ctx, route.tool);
    const wrapped = (resolve(input, input.$ref) ?? input).type !== "object";
    const schema = shown(wrapped ? wrapSchema("input", input) : input);
    return { name, description, schema, route, wrapped, input };
  });
}

/** What a step's model may call. */
export interface Toolbox {
  offers: Offer[];
}

/** Describes a step's tools, once, before anything is spent. */
export async function toolboxOf(ctx: StepContext, step: AgentStep): Promise<Toolbox> {
  return { offers: offersOf(step.tools, ctx) };
}

function inputOf({ arguments: text }: RequestedCall, { wrapped }: Offer): unknown {
  let given: unknown;
  try {
    given = JSON.parse(text);
  } catch (error) {
    throw new RunError("input_invalid", `the arguments are not JSON: ${messageOf(error)}`);
  }
  return wrapped && isRecord(given) ? given.input : given;
}

/** Makes one of an agent's tool calls under a path and a record of its own, such as `review/files.read[2]`. */
export function callForAgent(agent: Agent, name: string, call: (ctx: StepContext) => Promise<Value>): Promise<Value> {
  return withRecord(agent.ctx, childPath(agent.ctx.path, indexedPath(name, agent.toolCalls++)), "tool", call);
}

/**
 * Makes a call that a model has asked for, and returns its result. A failure is a result too, since a provider refuses
 * a transcript with an unanswered call.
 */
async function answerCall(agent: Agent, call: RequestedCall): Promise<InputMessage> {
  const { ctx, context } = agent;
  const { offers } = agent.toolbox;
  const offer =
    offers.find(({ name }) => name === call.name) ?? offers.find(({ route }) => route.tool.id === call.name);
  const result = { role: "tool", id: call.id, name: call.name } as const;
  const files: StoredFile[] = [];
  try {
    const { encoded } = await callForAgent(agent, offer?.route.tool.id ?? nameFor(call.name), async (here) => {
      if (offer !== undefined) {
        return withRevived(offer.input, inputOf(call, offer), (input) =>
          callTool(here, { ...offer.route, input: Value.of(input, "input"), context, files }),
        );
      }
      const choices = listChoices(offers.map(({ name }) => name));
      throw new RunError("no_route", `there is no tool ${JSON.stringify(clip(call.name, 100))}. Tools: ${choices}.`);
    });
    return { ...result, output: encoded.wire, ...(files.length > 0 && { files }) };
  } catch (thrown) {
    const stop = stopAt(ctx.path, thrown);
    if (!isCatchable(stop)) throw stop;
    return { ...result, output: `${stop.code}: ${stop.reason}`, failed: true };
  }
}

/** Makes the calls of one reply. At every moment `said` has, for each of them, its result or a true placeholder. */
export async function answerCalls(
  agent: Agent,
  calls: RequestedCall[],
  said: InputMessage[],
): Promise<{ endsTurn: boolean }> {
  for (const [index, call] of calls.entries()) {
    if (isPlaceholder(said[index])) {
      said[index] = placeholderFor(call, "underWay");
      said[index] = await answerCall(agent, call);
    } else agent.toolCalls++;
  }
  return { endsTurn: false };
}

/** Returns what `details: true` adds to the step's output. */
export const detailsOf = (_agent: Agent): object => ({});
