import type { VerifierInput } from "../../contracts/results/witness.js";
import type { ToolRoute } from "../../definition/step.js";
import { callForAgent } from "../agents/call-for-agent.js";
import type { Agent } from "../agents/turn.js";
import { callTool } from "../calls/call-tool.js";
import { read } from "../calls/stored-values.js";
import { Value } from "../value.js";

export async function callVerifier(agent: Agent, route: ToolRoute, input: VerifierInput): Promise<unknown> {
  const call = { ...route, input: Value.of(input, "input"), context: agent.context };
  return read(agent.ctx, await callForAgent(agent, route.tool.id, (ctx) => callTool(ctx, call)));
}
