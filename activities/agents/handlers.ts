import { setTimeout as sleep } from "node:timers/promises";
import { describeAdapter, storeFiles } from "../../contracts/agents/adapters.js";
import { postEntry } from "../../contracts/agents/budget.js";
import { callModel, type ModelRequest, type OfferedTool } from "../../contracts/agents/model-call.js";
import type { Storage } from "../../storage/storage.js";
import { readValue } from "../../storage/values.js";
import { type Handler, handle } from "../handler.js";
import { findLimit, withinLimit } from "../limits/limit.js";
import { type AgentServices, checkAdapters } from "./adapters.js";
import { budgetOwnerHandlers } from "./budget/budget-owner.js";
import { LedgerClients } from "./budget/ledger-client.js";
import { temporalLedgers } from "./budget/temporal-ledgers.js";
import { putFiles } from "./files.js";
import { attemptModelCall } from "./models/call-model.js";

async function withTools(request: ModelRequest, storage: Storage): Promise<ModelRequest> {
  if (request.storedTools === undefined) return request;
  const stored = (await readValue(storage, request.storedTools)) as OfferedTool[];
  return { ...request, tools: [...stored, ...request.tools] };
}

export function agentHandlers(services: AgentServices): Handler[] {
  const ledgerClients = new LedgerClients(services.ledgers ?? temporalLedgers);
  return [
    handle(describeAdapter, async (request) => ({ kind: await checkAdapters(services, request) })),
    handle(storeFiles, (request, { storage }) => putFiles(storage, request)),
    handle(postEntry, ({ budget, entry, withinMs }) => {
      const posted = ledgerClients.post(budget, entry);
      return withinMs === undefined
        ? posted
        : Promise.race([posted, sleep(withinMs, { type: "wait" } as const, { ref: false })]);
    }),
    ...budgetOwnerHandlers,
    handle(callModel, async (given, context) => {
      const request = await withTools(given, context.storage);
      return withinLimit(findLimit(request.adapter, services.config), context, () =>
        attemptModelCall(request, context, services, ledgerClients),
      );
    }),
  ];
}
