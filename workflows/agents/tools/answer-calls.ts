import type { InputMessage, RequestedCall } from "../../../contracts/agents/model-call.js";
import { concurrently } from "../../concurrently.js";
import type { RunContext } from "../../context.js";
import { stopAt } from "../../ended.js";
import { Value } from "../../value.js";
import { isPlaceholder } from "../failed-turn.js";
import type { Agent } from "../turn.js";
import { type Asked, answerCall, keepDetails } from "./answer-call.js";
import { divideShare, leavingAgent } from "./recursion.js";

/** Divides calls, in their order, into groups that may overlap. A call that mutates is a group by itself. */
function overlapping(calls: Asked[]): Asked[][] {
  const groups: Asked[][] = [];
  for (const [index, call] of calls.entries()) {
    if (index === 0 || call.offer?.mutates || calls[index - 1]?.offer?.mutates) groups.push([]);
    groups.at(-1)?.push(call);
  }
  return groups;
}

/** Makes a group's calls, as many at a time as the step allows. What ends the step cancels those that are under way. */
function answerGroup(agent: Agent, group: Asked[]): Promise<void> {
  const { ctx, step } = agent;
  const allowed = Math.min(step.toolConcurrency ?? 1, group.length);
  const workflows = Math.min(allowed, group.filter(({ offer }) => offer?.kind === "workflow").length);
  const { atOnce, share } = divideShare(ctx, workflows);
  const width = atOnce < workflows ? atOnce : allowed;

  const waiting = group.values();
  const takeCalls = async (within: RunContext): Promise<void> => {
    for (const asked of waiting) {
      within.cancellation.throwIfCancelled();
      await answerCall(agent, within, asked, share);
    }
  };
  if (width === 1) return takeCalls(ctx);
  return concurrently(ctx, ({ cancellation, spawn }) => {
    for (let started = 0; started < width; started++) spawn(takeCalls({ ...ctx, cancellation }));
  });
}

/** Lists, among the step's details, a call that has its answer already: from the run before a retry, or from the model's handler. */
function keepEarlier(agent: Agent, asked: Asked, { output, failed }: InputMessage & { role: "tool" }): void {
  if (!failed)
    return keepDetails(agent, asked, { output: new Value({ ...Value.ofWire(output).encoded, stored: true }) });
  const [code = "", ...message] = String(output).split(": ");
  keepDetails(agent, asked, { error: { code, message: message.join(": ") } });
}

/**
 * Makes the calls of one reply that have no result in `said` yet. At every moment `said` has, for each of them, its result
 * or a true placeholder.
 */
export async function answerCalls(
  agent: Agent,
  calls: RequestedCall[],
  said: InputMessage[],
): Promise<{ endsTurn: boolean }> {
  const { ctx, toolbox } = agent;
  const all = calls.map((call, index): Asked => {
    const offer =
      toolbox.offers.find(({ name }) => name === call.name) ?? toolbox.offers.find(({ id }) => id === call.name);
    return { call, offer, number: agent.toolCalls++, say: (result) => void said.splice(index, 1, result) };
  });
  const open: Asked[] = [];
  for (const [index, asked] of all.entries()) {
    const result = said[index];
    if (result?.role === "tool" && !isPlaceholder(result)) keepEarlier(agent, asked, result);
    else open.push(asked);
  }

  try {
    for (const group of overlapping(open)) await answerGroup(agent, group);
  } catch (thrown) {
    throw leavingAgent(ctx, stopAt(ctx.path, thrown));
  }
  const succeeded = (result?: InputMessage): boolean => result?.role === "tool" && !result.failed;
  return { endsTurn: all.some(({ offer }, index) => offer?.endsTurn === true && succeeded(said[index])) };
}
