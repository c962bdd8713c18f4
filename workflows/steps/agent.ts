import type { AgentStep } from "../../contracts/agents/step.js";
import { converse, judgeBySchema } from "../agents/converse.js";
import { runConversation } from "../agents/run-conversation.js";
import type { StepPlace } from "../place.js";
import { runResult } from "../results/run-result.js";
import type { Value } from "../value.js";

export function runAgent(step: AgentStep, place: StepPlace): Promise<Value> {
  if (step.result !== undefined) return runResult(step, place, step.result);
  return runConversation(step, place, (agent, start) => converse(agent, start, judgeBySchema(agent)));
}
