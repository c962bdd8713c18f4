import type { ExternalTurnRequest } from "../../../contracts/agents/external-turn.js";
import { RunError } from "../../../contracts/errors.js";
import { defined } from "../../../contracts/json.js";
import { amount } from "../../../contracts/rules.js";
import { NANO_PER_USD } from "../../../contracts/spend.js";
import { describeValue } from "../../../contracts/text.js";
import type { AgentSessionHost } from "../../../definition/external-adapter.js";
import { priceUnknown, type TurnUsage } from "./turn-usage.js";

export interface HostTurn {
  host: AgentSessionHost;
  request: ExternalTurnRequest;
  turnUsage: TurnUsage;
  prompt: string;
  workspaceSlug?: string;
}

/** Refuses a turn that the host could not finish, before anything is spent on it. */
function checkCapabilities({ host, turnUsage: { price }, request }: HostTurn): void {
  const { adapter, capped, files, structured } = request;
  if (files?.length) throw new RunError("input_invalid", `"${adapter}" is an AgentSessionHost, which takes no files`);
  if (structured && host.readFinalMessage === undefined) {
    throw new RunError(
      "no_route",
      `a step with result or outputSchema needs readFinalMessage, which the host of "${adapter}" lacks`,
    );
  }
  if (!capped || (price !== undefined && "perTurn" in price)) return;
  if (price !== undefined) throw priceUnknown(adapter, "is priced by the token, and a host reports no tokens");
  if (host.readCostUsd === undefined) throw priceUnknown(adapter, "has a host with no readCostUsd");
}

function sessionLost({ request: { adapter, label }, turnUsage }: HostTurn): RunError {
  return new RunError(
    "session_lost",
    `the host of "${adapter}" no longer has the session ${turnUsage.progress.sessionId} of step '${label}'. A host must ` +
      "keep its sessions across restarts, and share them among the workers of its task queue.",
  );
}

/**
 * Whether the host still knows the step's label. The items of a map share a label, so the id that the host returns for
 * it may be another item's, and Perdure keeps each session's id itself.
 */
const remembers = ({ host, request }: HostTurn): boolean => Boolean(host.resolveByLabel(request.label));

async function readTotal({ host, request, turnUsage }: HostTurn, sessionId: string): Promise<number | undefined> {
  if (host.readCostUsd === undefined || turnUsage.price !== undefined) return undefined;
  const total = await host.readCostUsd(sessionId);
  if (amount.holds(total)) return total;
  if (request.capped) throw priceUnknown(request.adapter, `gave ${describeValue(total)} from readCostUsd`);
  return undefined;
}

async function openSession(turn: HostTurn): Promise<string> {
  const { host, request, turnUsage, workspaceSlug } = turn;
  const { sessionId, begun } = turnUsage.progress;
  if (request.continues === "step" && !remembers(turn)) throw sessionLost(turn);
  // If the host has forgotten a first turn, its session had only this prompt, so a new session loses nothing.
  if (sessionId !== undefined && (request.continues !== undefined || remembers(turn))) {
    // Since this step inherited the session's total, another step may have continued the session and paid for that.
    const total = request.continues === "step" && !begun ? await readTotal(turn, sessionId) : undefined;
    if (total !== undefined) await turnUsage.save({ reported: Math.round(total * NANO_PER_USD) });
    return sessionId;
  }
  const spawned = await host.spawn(
    request.adapter,
    defined({ cwd: request.cwd, workspaceSlug, stepId: request.label }),
  );
  if (typeof spawned !== "string" || spawned === "") {
    throw new RunError("agent_failed", `the host's spawn must give a session's id, not ${describeValue(spawned)}`);
  }
  await turnUsage.save({ sessionId: spawned, reported: 0 });
  return spawned;
}

export async function countHostCost(turn: HostTurn): Promise<void> {
  const { sessionId, begun } = turn.turnUsage.progress;
  const total = sessionId !== undefined && begun ? await readTotal(turn, sessionId) : undefined;
  if (total !== undefined) await turn.turnUsage.countTotal(total);
}

/** Runs the turn on the user's host. Returns the final message, which is empty if the host has no way to read it. */
export async function takeHostTurn(turn: HostTurn, signal: AbortSignal): Promise<string> {
  const { host, request, turnUsage } = turn;
  checkCapabilities(turn);
  const sessionId = await openSession(turn);
  signal.throwIfAborted();
  await turnUsage.countPrompt();
  await turnUsage.save({ begun: true });
  try {
    await host.sendPromptAndWait(sessionId, [request.system, turn.prompt].filter(Boolean).join("\n\n").toWellFormed());
    signal.throwIfAborted();
    await host.onAwaitingInput?.(sessionId, request.policy);
  } catch (error) {
    throw request.continues !== undefined && !remembers(turn) ? sessionLost(turn) : error;
  }
  signal.throwIfAborted();
  await countHostCost(turn);

  const text = (await host.readFinalMessage?.(sessionId)) ?? "";
  if (typeof text === "string") return text;
  throw new RunError("agent_failed", `the host's readFinalMessage must give a string, not ${describeValue(text)}`);
}
