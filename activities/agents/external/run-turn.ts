import { setTimeout } from "node:timers/promises";
import type { ExternalTurnRequest, TurnResult } from "../../../contracts/agents/external-turn.js";
import { clip } from "../../../contracts/text.js";
import { type Encoded, encodeValue } from "../../../contracts/values.js";
import { putValueIfLarge, resolveValue } from "../../../storage/values.js";
import { withDeadline } from "../../deadline.js";
import { type AttemptContext, FaultError, toFault } from "../../handler.js";
import { Redactor } from "../../redactor.js";
import { type CodingAgent, type ExternalServices, findAdapter, own } from "./find-adapter.js";
import type { Held, Holds } from "./holds.js";
import { countHostCost, type HostTurn, takeHostTurn } from "./host-turn.js";
import { TurnUsage } from "./turn-usage.js";

const DEFAULT_HOLD_MS = 15 * 60_000;
const LAST_COST_MS = 2_000;

interface Attempt extends AttemptContext {
  request: ExternalTurnRequest;
  tally: TurnUsage;
  holds: Holds;
}

const stored = ({ storage }: Attempt, value: unknown): Promise<Encoded> => putValueIfLarge(storage, encodeValue(value));

/** The timeout is the whole turn's, without its waits at gates. Neither kind of agent watches a signal by itself. */
async function inTime<T>({ request, signal }: Attempt, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const timeoutMs = Math.max(request.timeoutMs - request.workedMs, 1);
  const what = `the ${request.workedMs > 0 ? "rest of the " : ""}turn of "${request.adapter}"`;
  return withDeadline({ what, timeoutMs, outer: signal }, (signal) => {
    const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    return Promise.race([work(signal), aborted]);
  });
}

async function runOnHost(attempt: Attempt, given: Pick<HostTurn, "host" | "workspaceSlug">): Promise<TurnResult> {
  const { request, tally, storage } = attempt;
  const turn = { ...given, request, tally, prompt: (await resolveValue(storage, request.prompt)) as string };
  const redactor = new Redactor();
  try {
    const text = await inTime(attempt, (signal) => takeHostTurn(turn, signal));
    return { type: "ended", text: await stored(attempt, redactor.mask(text)), progress: tally.progress, workedMs: 0 };
  } catch (error) {
    // A turn that failed has been paid for too, but a host that hangs must not hold up its failure.
    await Promise.race([countHostCost(turn).catch(() => {}), setTimeout(LAST_COST_MS, undefined, { ref: false })]);
    const fault = toFault(error);
    const code = fault.code === "tool_failed" ? "agent_failed" : fault.code;
    throw new FaultError({ ...fault, code, message: clip(redactor.maskError(fault.message), 4_000) });
  }
}

async function runOverAcp(attempt: Attempt, agent: CodingAgent, held: Held | undefined): Promise<TurnResult> {
  const { request, tally, storage, holds } = attempt;
  // Imported late, so that a worker with no coding agent does not load the protocol.
  const { AcpStretch } = await import("./acp-stretch.js");
  const startedAt = Date.now();
  const stretch = new AcpStretch(agent, request, tally, held);
  const say = attempt.onText && stretch.live.redactor.maskStream(attempt.onText);
  stretch.live.onText = say;
  try {
    const outcome = await inTime(attempt, (signal) => stretch.run(storage, signal));
    const workedMs = Date.now() - startedAt;
    if ("text" in outcome) {
      await stretch.close();
      say?.();
      const text = await stored(attempt, outcome.text);
      return { type: "ended", text, stopReason: outcome.stopReason, progress: tally.progress, workedMs };
    }
    const { permission } = outcome;
    const { id, fingerprint, title } = permission;
    const ask = { id, fingerprint, title, details: await stored(attempt, permission.details) };
    stretch.live.onUpdate = undefined;
    say?.();
    // The next stretch trusts the note over history, so the note must not be behind.
    await tally.note();
    await holds.keep(storage, request.turn, { agent: stretch.live, permission }, agent.holdMs ?? DEFAULT_HOLD_MS);
    return { type: "asked", ask, progress: tally.progress, workedMs };
  } catch (error) {
    throw await stretch.fail(error);
  }
}

export async function runTurn(
  { services, holds }: { services: ExternalServices; holds: Holds },
  request: ExternalTurnRequest,
  context: AttemptContext,
): Promise<TurnResult | { type: "elsewhere" }> {
  const { storage } = context;
  const { adapter, turn, answered, takeOver } = request;
  const found = findAdapter(services, adapter);
  const tally = await TurnUsage.open(storage, request, own(services.config.prices, adapter));
  const attempt = { ...context, request, tally, holds };
  if ("host" in found) return runOnHost(attempt, { ...found, workspaceSlug: services.workspaceSlug });

  const held = await holds.take(turn, answered?.id);
  if (held === undefined) {
    if (!takeOver && (await holds.isElsewhere(storage, turn))) return { type: "elsewhere" };
    await holds.release(storage, turn);
  }
  return runOverAcp(attempt, found.agent, held);
}
