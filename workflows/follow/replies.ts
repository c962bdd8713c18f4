import type { Generated } from "../../contracts/agents/model-call.js";
import type { Generation } from "../agents/call-model.js";
import type { Agent } from "../agents/turn.js";
import { recalled } from "./follow-or-run.js";

/**
 * Returns what the model replied to this request before the run was upgraded. A turn that was open goes on by being taken
 * again from these replies, with its calls from the journal, so that nothing is asked or paid for twice.
 */
export async function earlierReply(agent: Agent, { turn, generation }: Generation): Promise<Generated | undefined> {
  const reply = await recalled(agent.ctx, `reply${turn}.${generation}`, agent.follows as string);
  if (reply === undefined) agent.follows = undefined;
  return reply && JSON.parse(reply.encoded.wire as string);
}
