import type { InputMessage, OfferedTool, RequestedCall } from "../../contracts/agents/model-call.js";
import { jsonSchemaOf } from "../../contracts/agents/reply-json.js";
import { messageOf, RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { childPath, indexedPath } from "../../contracts/paths.js";
import { clip, listChoices } from "../../contracts/text.js";
import { routeOf, type ToolRef, type ToolRoute } from "../../definition/tool-route.js";
import { callTool } from "../calls/call-tool.js";
import type { StepContext } from "../context.js";
import { isCatchable, stopAt } from "../ended.js";
import { withRecord } from "../execution/records.js";
import { Value } from "../value.js";

import type { Agent } from "./turn.js";

interface Offer extends OfferedTool {
  route: ToolRoute;
  /** Providers take only objects as arguments, so any other input is asked for as `{ input }`. */
  wrapped: boolean;
}

/** What every provider accepts as a name. */
const nameFor = (id: string): string =>
  id
    .replace(/[^\w-]/g, "_")
    .replace(/^(?=[\d-])/, "_")
    .slice(0, 60);

export function offersOf(tools: readonly ToolRef[] = []): Offer[] {
  const names = new Set<string>();
  return tools.map(routeOf).map((route) => {
    const { id, description, inputSchema } = route.tool;
    let name = nameFor(id);
    for (let n = 2; names.has(name); n++) name = `${nameFor(id)}_${n}`;
    names.add(name);
    const input = jsonSchemaOf(inputSchema) ?? { type: "object" };
    const wrapped = input.type !== "object";
    const schema = wrapped ? { type: "object", properties: { input }, required: ["input"] } : input;
    return { name, description, schema, route, wrapped };
  });
}

function inputOf({ arguments: text }: RequestedCall, { wrapped }: Offer): Value {
  let given: unknown;
  try {
    given = JSON.parse(text);
  } catch (error) {
    throw new RunError("input_invalid", `the arguments are not JSON: ${messageOf(error)}`);
  }
  return Value.of(wrapped && isRecord(given) ? given.input : given, "input");
}

/** Makes one of an agent's tool calls under a path and a record of its own, such as `review/files.read[2]`. */
export function callForAgent(agent: Agent, name: string, call: (ctx: StepContext) => Promise<Value>): Promise<Value> {
  return withRecord(agent.ctx, childPath(agent.ctx.path, indexedPath(name, agent.toolCalls++)), "tool", call);
}

/**
 * Makes a call that a model has asked for, and returns its result. A failure is a result too, since a provider refuses
 * a transcript with an unanswered call.
 */
export async function answerCall(agent: Agent, offers: Offer[], call: RequestedCall): Promise<InputMessage> {
  const { ctx, context } = agent;
  const offer =
    offers.find(({ name }) => name === call.name) ?? offers.find(({ route }) => route.tool.id === call.name);
  const result = { role: "tool", id: call.id, name: call.name } as const;
  try {
    const { encoded } = await callForAgent(agent, offer?.route.tool.id ?? nameFor(call.name), async (here) => {
      if (offer !== undefined) return callTool(here, { ...offer.route, input: inputOf(call, offer), context });
      const choices = listChoices(offers.map(({ name }) => name));
      throw new RunError("no_route", `there is no tool ${JSON.stringify(clip(call.name, 100))}. Tools: ${choices}.`);
    });
    return { ...result, output: encoded.wire };
  } catch (thrown) {
    const stop = stopAt(ctx.path, thrown);
    if (!isCatchable(stop)) throw stop;
    return { ...result, output: `${stop.code}: ${stop.reason}`, failed: true };
  }
}
