import type { Overfull } from "../../contracts/agents/compaction.js";
import { type Generated, MODEL_UNAVAILABLE } from "../../contracts/agents/model-call.js";
import { RunError } from "../../contracts/errors.js";
import { earlierReply } from "../follow/replies.js";
import { callAdapter, type Generation, type Refused } from "./call-model.js";
import { compact } from "./compact.js";
import type { Agent } from "./turn.js";

/** Each summary covers more than the one before, so this ends. */
async function generateWith(
  agent: Agent,
  adapter: string,
  generation: Generation,
  refused: Refused,
): Promise<Generated> {
  for (;;) {
    const result = await callAdapter<Generated | Overfull>(agent, adapter, generation, refused);
    if (!("overfull" in result)) {
      agent.ctx.record.fields.adapter = adapter;
      return result;
    }
    await compact(agent, adapter, generation, result, refused);
  }
}

/** Whether the model failed to answer at all. An answer that is refused or filtered is not sought elsewhere. */
const suitsFallback = ({ code, data }: RunError): boolean =>
  code === MODEL_UNAVAILABLE || data?.reason === "empty_reply" || data?.reason === "malformed_call";

/** Gets one response from the step's adapter, or else from a fallback. */
export async function generate(agent: Agent, asked: Generation, refused: Refused): Promise<Generated> {
  const { ctx, step } = agent;
  const earlier = agent.follows === undefined ? undefined : await earlierReply(agent, asked);
  if (earlier !== undefined) return earlier;
  const fallbacks = [...(step.fallback ?? [])];
  const { atTokens, keepTokens } = agent.compact ?? {};
  const generation = { ...asked, compact: agent.compact && { atTokens, keepTokens } };
  for (let { adapter } = agent; ; ) {
    try {
      return await generateWith(agent, adapter, generation, refused);
    } catch (error) {
      const next = fallbacks.shift();
      if (next === undefined || !RunError.is(error) || !suitsFallback(error)) throw error;
      ctx.execution.log("warn", `falling back to "${next}": ${error.reason}`, ctx.path);
      adapter = next;
    }
  }
}
