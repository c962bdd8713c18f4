import { abandonExternalTurn, runExternalTurn } from "../../../contracts/agents/external-turn.js";
import { type Handler, handle } from "../../handler.js";
import { findLimit, type LimitsConfig, withinLimit } from "../../limits/limit.js";
import type { ExternalServices } from "./find-adapter.js";
import { runTurn } from "./run-turn.js";
import { readProgress } from "./turn-usage.js";
import { WaitingAgents } from "./waiting-agents.js";

/**
 * Returns the handlers for the turns of coding agents and of users' own hosts. `run-turn.ts` explains how a turn works.
 */
export function externalHandlers(services: ExternalServices & { config: LimitsConfig }): Handler[] {
  const waitingAgents = new WaitingAgents(services.closed);
  return [
    handle(runExternalTurn, (request, context) =>
      withinLimit(findLimit(request.adapter, services.config), context, () =>
        runTurn({ services, waitingAgents }, request, context),
      ),
    ),
    handle(abandonExternalTurn, async ({ turn }, { storage }) => {
      await waitingAgents.release(storage, turn);
      return { progress: await readProgress(storage, turn) };
    }),
  ];
}
