import { afterExternalTurn, keptRawReason } from "../../../contracts/agents/stop-reasons.js";
import { Cancelled, RunError } from "../../../contracts/errors.js";
import { defined } from "../../../contracts/json.js";
import { noSpend } from "../../../contracts/spend.js";
import { read, storeIfLarge } from "../../calls/stored-values.js";
import { Value } from "../../value.js";
import type { Agent, TakeTurn, TurnRequest } from "../turn.js";
import { ExternalTurn, type TurnSpec } from "./external-turn.js";

const DEFAULT_TIMEOUT_MS = 3_600_000;

/** What a session carries from one turn to the next. The conversation itself is the agent's to keep. */
type State = { v: 1; label: string; reported?: number };

const explanations = {
  output_truncated: "reached its output limit, so its reply is not whole. Ask for less, or raise the agent's own limit",
  continuation_limit: "reached its own limit of model calls for one turn. Divide the task, or raise that limit",
  agent_stopped: "stopped before it had finished",
};

async function describeTurn(agent: Agent, { session, prompt, number }: TurnRequest): Promise<TurnSpec> {
  const { ctx, step, meter } = agent;
  const first = number === 0;
  return {
    turn: meter.newId(),
    of: { step: ctx.path, turn: number },
    adapter: agent.adapter,
    label: (session?.state as State | undefined)?.label ?? step.id,
    continues: session && (first ? "step" : "turn"),
    cwd: agent.cwd,
    prompt: (await storeIfLarge(ctx, Value.of(prompt.text, "input"))).wire,
    system: first ? agent.system : undefined,
    files: prompt.files,
    structured: step.outputSchema !== undefined || step.result !== undefined,
    replySchema: first ? agent.replySchema : undefined,
    policy: step.policy ?? { awaiting: "escalate" },
    capped: meter.budget !== undefined,
    timeoutMs: step.timeoutMs ?? DEFAULT_TIMEOUT_MS,
  };
}

/** A turn of a coding agent, or of a user's own host. */
export const takeExternalTurn: TakeTurn = async (agent, request) => {
  const { session, stopped } = request;
  const spec = await describeTurn(agent, request);
  const start = { sessionId: session?.id, reported: (session?.state as State | undefined)?.reported, spend: noSpend() };
  const { text, stopReason, progress } = await new ExternalTurn(agent, spec, start).run();

  const next = afterExternalTurn(stopReason);
  const raw = keptRawReason(stopReason);
  stopped({ reason: next.reason, raw, continuations: 0 });
  if (next.action === "cancel") throw new Cancelled();
  if (next.action === "fail") {
    throw new RunError(next.code, `"${agent.adapter}" ${explanations[next.code]} (${raw ?? next.reason})`, {
      data: { stop_reason: next.reason, ...(raw === undefined ? {} : { raw_stop_reason: raw }) },
    });
  }
  const state: State = defined({ v: 1, label: spec.label, reported: progress.reported });
  return {
    session: { id: progress.sessionId as string, state },
    text: (await read(agent.ctx, new Value(text))) as string,
  };
};
