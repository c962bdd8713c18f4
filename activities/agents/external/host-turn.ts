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
  tally: TurnUsage;
  prompt: string;
  workspaceSlug?: string;
}

/** Refuses, before anything is spent, what the host could not finish. */
function checkAbilities({ host, tally: { price }, request }: HostTurn): void {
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

function sessionLost({ request: { adapter, label }, tally }: HostTurn): RunError {
  return new RunError(
    "session_lost",
    `the host of "${adapter}" no longer has the session ${tally.progress.sessionId} of step '${label}'. A host must ` +
      "keep its sessions across restarts, and share them among the workers of its task queue.",
  );
}

/** The items of a map share a label, so the label only tells whether the host remembers: the id is Perdure's own. */
const remembers = ({ host, request }: HostTurn): boolean => Boolean(host.resolveByLabel(request.label));

async function readTotal({ host, request, tally }: HostTurn, sessionId: string): Promise<number | undefined> {
  if (host.readCostUsd === undefined || tally.price !== undefined) return undefined;
  const total = await host.readCostUsd(sessionId);
  if (amount.holds(total)) return total;
  if (request.capped) throw priceUnknown(request.adapter, `gave ${describeValue(total)} from readCostUsd`);
  return undefined;
}

async function openSession(turn: HostTurn): Promise<string> {
  const { host, request, tally, workspaceSlug } = turn;
  const { sessionId, begun } = tally.progress;
  if (request.continues === "step" && !remembers(turn)) throw sessionLost(turn);
  // A first turn that the host has forgotten held nothing but this prompt, and so can be made again.
  if (sessionId !== undefined && (request.continues !== undefined || remembers(turn))) {
    // Another step may have gone on with the session, and paid for that, since the total that this one inherited.
    const total = request.continues === "step" && !begun ? await readTotal(turn, sessionId) : undefined;
    if (total !== undefined) await tally.note({ reported: Math.round(total * NANO_PER_USD) });
    return sessionId;
  }
  const spawned = await host.spawn(
    request.adapter,
    defined({ cwd: request.cwd, workspaceSlug, stepId: request.label }),
  );
  if (typeof spawned !== "string" || spawned === "") {
    throw new RunError("agent_failed", `the host's spawn must give a session's id, not ${describeValue(spawned)}`);
  }
  await tally.note({ sessionId: spawned, reported: 0 });
  return spawned;
}

export async function countHostCost(turn: HostTurn): Promise<void> {
  const { sessionId, begun } = turn.tally.progress;
  const total = sessionId !== undefined && begun ? await readTotal(turn, sessionId) : undefined;
  if (total !== undefined) await turn.tally.countTotal(total);
}

/** Gives the final message, which is empty if the host has no way to read it. */
export async function takeHostTurn(turn: HostTurn, signal: AbortSignal): Promise<string> {
  const { host, request, tally } = turn;
  checkAbilities(turn);
  const sessionId = await openSession(turn);
  signal.throwIfAborted();
  await tally.countPrompt();
  await tally.note({ begun: true });
  try {
    await host.sendPromptAndWait(sessionId, [request.system, turn.prompt].filter(Boolean).join("\n\n"));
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
