import { RunError } from "../../contracts/errors.js";
import type { GraphOutcome } from "../../contracts/graphs/graph.js";
import { markers, type Submitter } from "../../contracts/graphs/settlement.js";
import { callSubmitter, prepareSubmission, type SubmitterCall } from "../../contracts/graphs/submission.js";
import { describeValue, listChoices } from "../../contracts/text.js";
import type { Driver } from "../../definition/driver.js";
import type { ExecutableTool } from "../../definition/tool.js";
import type { ToolRoute } from "../../definition/tool-route.js";
import type { Storage } from "../../storage/storage.js";
import { readValue } from "../../storage/values.js";
import { withDeadline } from "../deadline.js";
import { type Handler, handle } from "../handler.js";

const CALL_TIMEOUT_MS = 30_000;

interface GraphServices {
  drivers: ReadonlyMap<string, Driver>;
  config: { submitters?: Record<string, Submitter> };
}

function findStore({ config: { submitters = {} } }: GraphServices, store: string): Submitter {
  if (Object.hasOwn(submitters, store)) return submitters[store] as Submitter;
  const remedy = `Add it to "submitters" in perdure.config.ts. Stores: ${listChoices(Object.keys(submitters))}.`;
  throw new RunError("unknown_store", `this worker has no store ${JSON.stringify(store)}. ${remedy}`);
}

/** Schemas cannot be sent to workflow code. The activity that calls a tool still checks against them. */
function routesOf(drivers: Iterable<Driver>): Map<string, ToolRoute> {
  const routes = new Map<string, ToolRoute>();
  for (const { id, kind, cost, implements: implemented, implementations } of drivers) {
    for (const { tool } of implementations) {
      const { inputSchema, outputSchema, execute, ...card } = tool as ExecutableTool;
      const candidates = [...(routes.get(tool.id)?.candidates ?? []), { id, kind, cost, implements: implemented }];
      routes.set(tool.id, { tool: card as ToolRoute["tool"], candidates });
    }
  }
  return routes;
}

async function forward(submitter: Submitter, call: SubmitterCall, storage: Storage): Promise<string | null> {
  const { settlement } = call;
  if (call.method === "readStatus") {
    const status = await submitter.readStatus(settlement);
    return typeof status === "string" ? status : null;
  }
  if (call.method === "claim") {
    const marker = await submitter.claim(settlement, call.marker);
    if (markers.includes(marker)) return marker;
    throw new RunError(
      "output_invalid",
      `claim must give one of ${listChoices(markers)}, not ${describeValue(marker)}`,
    );
  }
  if (call.method !== "deliver") await submitter[call.method](settlement);
  else await submitter.deliver(settlement, (await readValue(storage, call.outcome)) as GraphOutcome);
  return null;
}

export function graphHandlers(services: GraphServices): Handler[] {
  return [
    handle(prepareSubmission, async ({ store, tools }) => {
      findStore(services, store);
      const routes = routesOf(services.drivers.values());
      return { routes: tools.flatMap((id) => routes.get(id) ?? []), ids: [...routes.keys()] };
    }),
    handle(callSubmitter, (call, { signal, storage, watch }) =>
      withDeadline(
        { what: `${call.method} of the store "${call.store}"`, timeoutMs: CALL_TIMEOUT_MS, outer: signal, watch },
        () => forward(findStore(services, call.store), call, storage),
      ),
    ),
  ];
}
