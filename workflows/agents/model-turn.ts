import type { Feature, InputMessage } from "../../contracts/agents/model-call.js";
import { afterResponse, type NextAction } from "../../contracts/agents/stop-reasons.js";
import { Cancelled, RunError } from "../../contracts/errors.js";
import { digest } from "../../contracts/text.js";
import { generate } from "./generate.js";
import { answerCall, offersOf } from "./toolbox.js";
import type { TakeTurn, TurnStop } from "./turn.js";

const DEFAULT_CONTINUATIONS = 16;

/** A turn cannot be divided among segments, so it fails at this `fullness`, before Temporal terminates the workflow. */
const FULLEST = 9;

function failure({ code }: NextAction & { action: "fail" }, { reason, raw, continuations }: TurnStop): RunError {
  const why = raw === undefined || raw === reason ? reason : `${reason} (${raw})`;
  const messages = {
    agent_stopped: `the model stopped with ${why}${reason === "tool_calls" ? ", but called no tool" : ""}`,
    continuation_limit: `the turn is not over after ${continuations} tool rounds and continuations. Raise maxContinuations if it needs more.`,
    output_truncated: "the reply was cut off because the model's context window is full",
  };
  const data = { stop_reason: reason, ...(raw && { raw_stop_reason: raw }) };
  return new RunError(code, messages[code], {
    data: code === "output_truncated" ? { ...data, reason: "context_overflow" } : data,
  });
}

/** Generates, and runs tools or continues as each stop reason says, until the model has finished. */
export const takeModelTurn: TakeTurn = async (agent, { session, prompt, number, stopped }) => {
  const { ctx, step, system, replySchema } = agent;
  const { maxContinuations = DEFAULT_CONTINUATIONS } = step;
  const offers = offersOf(step.tools);
  const tools = offers.map(({ name, description, schema }) => ({ name, description, schema }));
  const refused = new Map<string, Feature[]>();
  let transcript = session?.state;
  let outputLimit = step.maxOutputTokens;
  let said: InputMessage[] = [{ role: "user", text: prompt.text, ...(prompt.files && { files: [...prompt.files] }) }];
  if (system !== undefined && number === 0) said.unshift({ role: "system", text: system });

  for (let continuations = 0; ; continuations++) {
    if (ctx.execution.pacer.fullness() > FULLEST) {
      throw new RunError(
        "limit_exceeded",
        "the turn has filled its workflow's history. Take shorter turns, in a loop with a sessionRef.",
      );
    }
    const request = { turn: number, generation: continuations, transcript, said, outputLimit, replySchema, tools };
    const response = await generate(agent, request, refused);
    ({ transcript, outputLimit } = response);

    const { raw, calls, text } = response;
    const next = afterResponse({ reason: response.reason, raw, calls: calls.length, continuations, maxContinuations });
    const stop = { reason: next.reason, raw, continuations };
    stopped(stop);
    if (next.action === "fail") throw failure(next, stop);
    if (next.action === "cancel") throw new Cancelled();
    if (next.action === "end") {
      const id = session?.id ?? `sess_${digest(`${ctx.execution.run.keySeed}\n${ctx.path}`)}`;
      return { session: { id, state: transcript }, text };
    }
    said = [];
    for (const call of calls) said.push(await answerCall(agent, offers, call));
  }
};
