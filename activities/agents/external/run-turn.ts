// A turn is one prompt to a coding agent, with all that the agent does until it replies. The agent is a subprocess that
// speaks the Agent Client Protocol (ACP). A user's `AgentSessionHost` takes the simpler path in `host-turn.ts`.
//
// The agent may ask for a permission that a person takes days to give, and no activity should run for that long. So a
// turn is a series of attempts, each of which is one activity (`AcpAttempt`). An attempt ends when the agent replies,
// or when it asks for something that needs a person. In the second case the workflow opens a gate, and starts the next
// attempt with the answer.
//
// Meanwhile the agent's process stays on its worker with the request unanswered (`WaitingAgents`). If the next attempt
// lands on that worker, it answers, and the agent goes on undisturbed. On another worker it returns "elsewhere", and
// the workflow tries again, until it tells some worker to take over. After a takeover, or if the process has gone, a
// new process loads the session and is sent the prompt again, with a note of the interruption and the decision.
//
// The session's id and the cost so far are kept in storage (`TurnUsage`), so that they survive an attempt that is lost.

import { setTimeout } from "node:timers/promises";
import type { ExternalTurnRequest, TurnResult } from "../../../contracts/agents/external-turn.js";
import { abandonExternalTurn, runExternalTurn } from "../../../contracts/agents/external-turn.js";
import { clip } from "../../../contracts/text.js";
import { type Encoded, encodeValue } from "../../../contracts/values.js";
import { putValueIfLarge, resolveValue } from "../../../storage/values.js";
import { untilAborted, withDeadline } from "../../deadline.js";
import { type AttemptContext, FaultError, type Handler, handle, toFault } from "../../handler.js";
import { findLimit, withinLimit } from "../../limits/limit.js";
import { Redactor } from "../../redactor.js";
import type { AgentServices } from "../adapters.js";
import { type CodingAgent, findAdapter, own } from "./find-adapter.js";
import { countHostCost, type HostTurn, takeHostTurn } from "./host-turn.js";
import { readProgress, TurnUsage } from "./turn-usage.js";
import { type WaitingAgent, WaitingAgents } from "./waiting-agents.js";

type Elsewhere = { type: "elsewhere" };

const DEFAULT_HOLD_MS = 15 * 60_000;
const LAST_COST_MS = 2_000;

interface Attempt extends AttemptContext {
  request: ExternalTurnRequest;
  turnUsage: TurnUsage;
  waitingAgents: WaitingAgents;
}

const stored = ({ storage }: Attempt, value: unknown): Promise<Encoded> => putValueIfLarge(storage, encodeValue(value));

/**
 * Runs `work` within what is left of the turn's timeout, which does not count waits at gates. Neither an ACP agent nor
 * a host watches the signal, so this stops waiting for `work` when it aborts.
 */
async function withinTimeout<T>(attempt: Attempt, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { request, signal, watch, begin } = attempt;
  const timeoutMs = Math.max(request.timeoutMs - request.workedMs, 1);
  const what = `the ${request.workedMs > 0 ? "rest of the " : ""}turn of "${request.adapter}"`;
  const start = (): Promise<T> =>
    withDeadline({ what, timeoutMs, outer: signal, watch }, (signal) => untilAborted(work(signal), signal));
  // An agent changes its workspace, and the attempt may have waited for storage since it got its permit.
  return begin === undefined ? start() : begin(start, true);
}

async function runOnHost(attempt: Attempt, given: Pick<HostTurn, "host" | "workspaceSlug">): Promise<TurnResult> {
  const { request, turnUsage, storage } = attempt;
  const turn = { ...given, request, turnUsage, prompt: (await resolveValue(storage, request.prompt)) as string };
  const redactor = new Redactor();
  try {
    const text = redactor.mask(await withinTimeout(attempt, (signal) => takeHostTurn(turn, signal)));
    return { type: "ended", text: await stored(attempt, text), progress: turnUsage.progress, workedMs: 0 };
  } catch (error) {
    // A turn that failed has a cost too, but a host that hangs when asked for it must not delay the failure for long.
    await Promise.race([countHostCost(turn).catch(() => {}), setTimeout(LAST_COST_MS, undefined, { ref: false })]);
    const fault = toFault(error);
    const code = fault.code === "tool_failed" ? "agent_failed" : fault.code;
    throw new FaultError({ ...fault, code, message: clip(redactor.maskError(fault.message), 4_000) });
  }
}

async function runOverAcp(attempt: Attempt, agent: CodingAgent, waiting?: WaitingAgent): Promise<TurnResult> {
  const { request, turnUsage, storage, waitingAgents } = attempt;
  // This is imported lazily, so that a worker with no coding agent does not load the ACP SDK.
  const { AcpAttempt } = await import("./acp-attempt.js");
  const startedAt = Date.now();
  const acpAttempt = new AcpAttempt(agent, request, turnUsage, waiting);
  const { acp } = acpAttempt;
  const writeText = attempt.onText && acp.redactor.maskStream(attempt.onText);
  acp.onText = writeText;
  try {
    const result = await withinTimeout(attempt, (signal) => acpAttempt.run(storage, signal));
    const workedMs = Date.now() - startedAt;
    if ("text" in result) {
      await acpAttempt.close();
      writeText?.();
      const text = await stored(attempt, result.text);
      return { type: "ended", text, stopReason: result.stopReason, progress: turnUsage.progress, workedMs };
    }
    const { permission } = result;
    const { id, fingerprint, title } = permission;
    const ask = { id, fingerprint, title, details: await stored(attempt, permission.details) };
    acp.onUpdate = undefined;
    writeText?.();
    // The next attempt prefers the progress in storage to that in history, so storage must be up to date.
    await turnUsage.save();
    await waitingAgents.keep(storage, request.turn, { agent: acp, permission }, agent.holdMs ?? DEFAULT_HOLD_MS);
    return { type: "asked", ask, progress: turnUsage.progress, workedMs };
  } catch (error) {
    throw await acpAttempt.fail(error);
  }
}

/** Returns the handlers for the turns of coding agents and of users' own hosts. */
export function externalHandlers(services: AgentServices): Handler[] {
  const waitingAgents = new WaitingAgents(services.closed);

  async function runTurn(request: ExternalTurnRequest, context: AttemptContext): Promise<TurnResult | Elsewhere> {
    const { storage } = context;
    const { adapter, turn, answered, takeOver } = request;
    const found = findAdapter(services, adapter);
    const turnUsage = await TurnUsage.open(storage, request, own(services.config.prices, adapter));
    const attempt = { ...context, request, turnUsage, waitingAgents };
    if ("host" in found) return runOnHost(attempt, { ...found, workspaceSlug: services.workspaceSlug });

    const waiting = await waitingAgents.take(turn, answered?.id);
    if (waiting === undefined) {
      if (!takeOver && (await waitingAgents.isElsewhere(storage, turn))) return { type: "elsewhere" };
      await waitingAgents.release(storage, turn);
    }
    return runOverAcp(attempt, found.agent, waiting);
  }

  return [
    handle(runExternalTurn, (request, context) =>
      withinLimit(findLimit(request.adapter, services.config), context, () => runTurn(request, context)),
    ),
    handle(abandonExternalTurn, async ({ turn }, { storage }) => {
      await waitingAgents.release(storage, turn);
      return { progress: await readProgress(storage, turn) };
    }),
  ];
}
