import { jsonIn, schemaInstruction } from "../../contracts/agents/reply-json.js";
import type { StopReason } from "../../contracts/agents/stop-reasons.js";
import { RunError } from "../../contracts/errors.js";
import { clip } from "../../contracts/text.js";
import { takeExternalTurn } from "./external/take-turn.js";
import { takeModelTurn } from "./model-turn.js";
import { checkReply } from "./schemas.js";
import type { Agent, Turn, TurnRequest, TurnStart, TurnStop } from "./turn.js";

const DEFAULT_RETRIES = 2;

/** Accepts the reply of turn `number`, or asks again, or throws to give up. */
export type Judge<T> = (reply: string, number: number) => Promise<{ value: T } | { reprompt: string }>;

/** What an error's `data` says of the response that caused it. */
type StopData = { stop_reason: StopReason; raw_stop_reason?: string };

/** Takes one turn with a model or an external agent, and records and logs how the turn ended. */
async function takeTurn(agent: Agent, request: Omit<TurnRequest, "stopped">): Promise<Turn> {
  const { execution, record, path } = agent.ctx;
  let last: TurnStop = { reason: "completed", continuations: 0 };
  const stopped = (stop: TurnStop): void => {
    last = stop;
    const { reason, raw, continuations } = stop;
    Object.assign(record.fields, { stop_reason: reason, raw_stop_reason: raw, continuations });
  };
  try {
    if (agent.kind === "model") return await takeModelTurn(agent, { ...request, stopped });
    await agent.meter.check();
    return await takeExternalTurn(agent, { ...request, stopped });
  } catch (error) {
    // An error that is not the provider's own replaces the stop reason of the provider's last response.
    const data: StopData = RunError.is(error) ? { stop_reason: "failed", ...error.data } : { stop_reason: "cancelled" };
    const { stop_reason: reason, raw_stop_reason } = data;
    // A reply that was cut off fails only when the next call cannot be made, whose error lacks the provider's word.
    const raw = raw_stop_reason ?? (reason === "max_tokens" && last.reason === reason ? last.raw : undefined);
    stopped({ reason, raw, continuations: last.continuations });
    throw error;
  } finally {
    execution.log("info", `turn ended: ${last.reason}, continuations: ${last.continuations}`, path);
  }
}

/** Prompts, and prompts again in the same session, until `judge` accepts a reply. */
export async function converse<T>(agent: Agent, start: TurnStart, judge: Judge<T>): Promise<Turn & { value: T }> {
  for (let number = 0, next = start; ; number++) {
    const turn = await takeTurn(agent, { ...next, number });
    const verdict = await judge(turn.text, number);
    if ("value" in verdict) return { ...turn, value: verdict.value };
    next = { session: turn.session, prompt: { text: verdict.reprompt } };
  }
}

/** Returns a judge that accepts a reply if it fits the step's `outputSchema`, and any text if the step has none. */
export function judgeBySchema({ ctx, step, replySchema }: Agent): Judge<{ text: string } | { output: unknown }> {
  const { maxRetries = DEFAULT_RETRIES, outputSchema } = step;
  return async (reply, number) => {
    if (outputSchema === undefined) return { value: { text: reply } };
    const json = jsonIn(reply);
    const checked = json.problem === undefined ? await checkReply(ctx, outputSchema, json.value) : json;
    if (checked.problem === undefined) return { value: { output: checked.value } };
    const problem = clip(checked.problem, 4_000);
    if (number < maxRetries)
      return { reprompt: `Your reply was not accepted: ${problem}\n\n${schemaInstruction(replySchema)}` };
    throw new RunError("output_invalid", `the reply fails "outputSchema", after ${number} re-prompts: ${problem}`, {
      data: { reply: clip(reply, 1_000) },
    });
  };
}
