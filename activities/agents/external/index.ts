import { abandonExternalTurn, runExternalTurn } from "../../../contracts/agents/external-turn.js";
import { type Handler, handle } from "../../handler.js";
import { findLimit, type LimitsConfig, withinLimit } from "../../limits/limit.js";
import type { ExternalServices } from "./find-adapter.js";
import { Holds } from "./holds.js";
import { runTurn } from "./run-turn.js";
import { readNote } from "./turn-usage.js";

export { codingAgents, isExternalAdapter } from "./find-adapter.js";

/** The turns of coding agents, and of users' own hosts. */
export function externalHandlers(services: ExternalServices & { config: LimitsConfig }): Handler[] {
  const holds = new Holds(services.closed);
  return [
    handle(runExternalTurn, (request, context) =>
      withinLimit(findLimit(request.adapter, services.config), context, () =>
        runTurn({ services, holds }, request, context),
      ),
    ),
    handle(abandonExternalTurn, async ({ turn }, { storage }) => {
      await holds.release(storage, turn);
      return { progress: await readNote(storage, turn) };
    }),
  ];
}
