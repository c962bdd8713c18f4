import type { AgentStep } from "../../definition/kinds/agent.js";
import { converse, judgeBySchema } from "../agents/converse.js";
import { runConversation } from "../agents/run-conversation.js";
import type { StepContext } from "../context.js";
import { runResult } from "../results/run-result.js";
import type { Value } from "../value.js";

export function runAgent(step: AgentStep, ctx: StepContext): Promise<Value> {
  if (step.result !== undefined) return runResult(step, ctx, step.result);
  return runConversation(step, ctx, (agent, start) => converse(agent, start, judgeBySchema(agent)));
}
