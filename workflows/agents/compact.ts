import type { Overfull, Summarized } from "../../contracts/agents/compaction.js";
import { RunError } from "../../contracts/errors.js";
import { callAdapter, type Generation, type Refused } from "./call-model.js";
import type { Agent } from "./turn.js";

/** However low the step's `atTokens` is, a summariser is sent this much at a time, if its window holds that. */
const LEAST_SUMMARIZED_TOKENS = 4_000;

/** Summaries cannot be divided among segments, so they stop at this `fullness`, as a turn does. */
const FULLEST = 9;

/** Returns what every call of the summariser is asked. The step's model keeps its bounds and its provider's options. */
function requestOf(agent: Agent, { turn, generation, settings }: Generation, isOwnModel: boolean): Generation {
  const request: Generation = { turn, generation, said: [], tools: [], promptCache: false, compact: {} };
  if (!isOwnModel) return request;
  const { atTokens } = agent.compact ?? {};
  const { providerOptions } = settings ?? {};
  const compact = { atTokens: atTokens && Math.max(atTokens, LEAST_SUMMARIZED_TOKENS) };
  return { ...request, compact, settings: providerOptions && { providerOptions } };
}

/** Has older messages summarised, since a request to `adapter` is too large. It updates `generation.transcript`. */
export async function compact(
  agent: Agent,
  adapter: string,
  generation: Generation,
  { overfull: summarize, tokens }: Overfull,
  refused: Refused,
): Promise<void> {
  const { execution, path } = agent.ctx;
  const summarizer = agent.compact?.adapter ?? adapter;
  const request = { ...requestOf(agent, generation, summarizer === adapter), summarize };
  for (let calls = 1, messages = 0; ; calls++) {
    if (execution.pacer.fullness() > FULLEST) {
      const remedy = 'Give "compact" an adapter with a larger window.';
      throw new RunError(
        "limit_exceeded",
        `the calls that summarise older messages have filled the history. ${remedy}`,
      );
    }
    const { transcript } = generation;
    const summarized = await callAdapter<Summarized>(agent, summarizer, { ...request, transcript }, refused);
    messages += summarized.messages;
    // A summary that has been paid for is kept, whatever becomes of the turn.
    generation.transcript = summarized.transcript;
    agent.reached = { state: summarized.transcript, unsent: generation.said };
    await agent.threadTurn?.reach({ ...agent.reached, toolCalls: agent.toolCalls });
    if (!summarized.done) continue;
    const how = `"${summarizer}" summarised ${messages} messages${calls > 1 ? `, in ${calls} calls` : ""}`;
    return execution.log("info", `compacted the conversation at about ${tokens} tokens: ${how}`, path);
  }
}
