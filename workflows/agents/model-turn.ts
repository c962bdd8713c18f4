import type { InputMessage, RequestedCall } from "../../contracts/agents/model-call.js";
import { isForced, type ToolChoice } from "../../contracts/agents/settings.js";
import { afterResponse, type NextAction, stopData } from "../../contracts/agents/stop-reasons.js";
import type { TurnPoint } from "../../contracts/agents/thread.js";
import { Cancelled, RunError } from "../../contracts/errors.js";
import { defined } from "../../contracts/json.js";
import type { Refused } from "./call-model.js";
import { placeholderFor } from "./failed-turn.js";
import { generate } from "./generate.js";
import { isContinued, newSessionId } from "./sessions.js";
import { breachOf, resolveToolChoice } from "./settings.js";
import { answerCalls } from "./tools/answer-calls.js";
import type { Agent, TakeTurn, Turn, TurnRequest, TurnStop } from "./turn.js";

const DEFAULT_CONTINUATIONS = 16;

/** A turn cannot be divided among segments, so it fails at this `fullness`, before Temporal terminates the workflow. */
const FULLEST = 9;

function failure({ code }: NextAction & { action: "fail" }, stop: TurnStop): RunError {
  const { reason, raw, continuations } = stop;
  const why = raw === undefined || raw === reason ? reason : `${reason} (${raw})`;
  const messages = {
    agent_stopped: `the model stopped with ${why}${reason === "tool_calls" ? ", but called no tool" : ""}`,
    continuation_limit: `the turn is not over after ${continuations} tool rounds and continuations. Raise maxContinuations if it needs more.`,
    output_truncated: "the reply was cut off because the model's context window is full",
  };
  const data = stopData(reason, raw, code === "output_truncated" ? "context_overflow" : undefined);
  return new RunError(code, messages[code], { data });
}

const systemOf = ({ system }: Agent): InputMessage[] =>
  system === undefined ? [] : [{ role: "system", text: system }];

function openingOf(agent: Agent, { session, prompt: { text, files }, number }: TurnRequest): InputMessage[] {
  const said = [...(session?.unsent ?? []), ...(number === 0 ? systemOf(agent) : [])];
  if (text === undefined) return said;
  return [...said, { role: "user", text, ...(files && { files: [...files] }), ...(number > 0 && { reprompt: true }) }];
}

/** Notes how far the turn has come. Returns a promise only if that has to be written to a thread. */
function reach(agent: Agent, point: Omit<TurnPoint, "toolCalls">): Promise<void> | undefined {
  agent.reached = { state: point.state, unsent: point.unsent };
  return agent.threadTurn?.reach({ ...point, toolCalls: agent.toolCalls });
}

/** Every call of one model repeats its warnings, but a fallback may bring others at any point in the step. */
function warnOnce(agent: Agent, warning: string): void {
  agent.warned ??= new Set();
  if (!agent.warned.has(warning)) agent.ctx.execution.log("warn", warning, agent.ctx.path);
  agent.warned.add(warning);
}

/** A forced choice lapses once it is met, or the model could never answer, and a re-prompt would repeat the call. */
const lapsed = (choice: ToolChoice | undefined): ToolChoice | undefined => (isForced(choice) ? undefined : choice);

/** Generates, and runs tools or continues as each stop reason says, until the model has finished. */
export const takeModelTurn: TakeTurn = async (agent, turn) => {
  const { ctx, step, replySchema } = agent;
  const { pause } = ctx.execution;
  const { session, point, number, stopped } = turn;
  const { maxContinuations = DEFAULT_CONTINUATIONS } = step;
  const { offers, described } = agent.toolbox;
  // The handler judges by the request, which cannot show that a later step will continue this one.
  const promptCache = step.promptCache ?? (isContinued(ctx, step) || undefined);
  const refused: Refused = new Map();
  const wantsText = offers.some(({ endsTurn }) => endsTurn) || undefined;
  let state = (point ?? session)?.state ?? null;
  let outputLimit = step.maxOutputTokens;
  let said = point === undefined ? openingOf(agent, turn) : [...(point.unsent ?? [])];
  let toolChoice = resolveToolChoice(agent.settings?.toolChoice, offers);
  agent.toolCalls = point?.toolCalls ?? agent.toolCalls;
  if (number > 0 || agent.toolCalls > 0) toolChoice = lapsed(toolChoice);

  const ending = (text: string): Turn => ({
    session: { id: session?.id ?? newSessionId(ctx), state, ...(said.length > 0 && { unsent: said }) },
    text,
  });

  /** Makes a reply's calls, and returns whether one of them has ended the turn. */
  async function takeRound(calls: RequestedCall[], text: string): Promise<boolean> {
    toolChoice = lapsed(toolChoice);
    const writing = reach(agent, { state, unsent: said, calls, text });
    if (writing !== undefined) await writing;
    if (pause.on) await pause.wait(ctx);
    return (await answerCalls(agent, calls, said)).endsTurn;
  }

  if (point?.calls !== undefined && (await takeRound(point.calls, point.text ?? ""))) return ending(point.text ?? "");
  // The system prompt may have been mended since the turn failed. Nothing may follow a reply that is to be continued.
  if (point !== undefined && said.length > 0) said = [...said, ...systemOf(agent)];

  for (let continuations = 0; ; continuations++) {
    const writing = reach(agent, { state, unsent: said });
    if (writing !== undefined) await writing;
    if (pause.on) await pause.wait(ctx);
    if (ctx.execution.pacer.fullness() > FULLEST) {
      throw new RunError(
        "limit_exceeded",
        "the turn has filled its workflow's history. Take shorter turns, in a loop with a sessionRef.",
      );
    }
    const settings = agent.settings && defined({ ...agent.settings, toolChoice });
    const asked = {
      transcript: state ?? undefined,
      said,
      outputLimit,
      replySchema,
      ...described,
      settings,
      promptCache,
      wantsText,
    };
    const response = await generate(agent, { turn: number, generation: continuations, ...asked }, refused);
    ({ transcript: state, outputLimit } = response);

    const { raw, calls, text, warnings = [] } = response;
    said = calls.map((call) => call.answer ?? placeholderFor(call, "notMade"));
    agent.reached = { state, unsent: said };
    for (const warning of warnings) warnOnce(agent, warning);

    const next = afterResponse({ reason: response.reason, raw, calls: calls.length, continuations, maxContinuations });
    const stop = { reason: next.reason, raw, continuations };
    stopped(stop);
    if (next.action === "fail") throw failure(next, stop);
    if (next.action === "cancel") throw new Cancelled();
    if (next.action === "continue") continue;
    const breach = breachOf(toolChoice, calls);
    if (breach !== undefined) throw new RunError("agent_stopped", breach, { data: stopData(stop.reason, raw) });
    if (next.action === "end" || (await takeRound(calls, text))) return ending(text);
  }
};
