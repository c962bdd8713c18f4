import { describeAdapter, storeFiles } from "../../contracts/agents/adapters.js";
import { postEntry } from "../../contracts/agents/budget.js";
import { callModel } from "../../contracts/agents/model-call.js";
import { type Handler, handle } from "../handler.js";
import { findLimit, type LimitsConfig, withinLimit } from "../limits/limit.js";
import { type Adapters, checkAdapters } from "./adapters.js";
import { LedgerClients, type Ledgers } from "./budget/ledger-client.js";
import { temporalLedgers } from "./budget/temporal-ledgers.js";
import { putFiles } from "./files.js";
import { attemptModelCall } from "./models/call-model.js";
import type { ModelObserver } from "./models/observer.js";

export interface AgentServices extends Adapters {
  config: Adapters["config"] & LimitsConfig;
  /** Default: a workflow for each capped run. */
  ledgers?: Ledgers;
  modelObservers?: readonly ModelObserver[];
}

export function agentHandlers(services: AgentServices): Handler[] {
  const ledgerClients = new LedgerClients(services.ledgers ?? temporalLedgers);
  const { modelObservers: observers = [] } = services;
  return [
    handle(describeAdapter, async (request) => ({ kind: await checkAdapters(services, request) })),
    handle(storeFiles, (request, { storage }) => putFiles(storage, request)),
    handle(postEntry, ({ budget, entry }) => ledgerClients.use(budget, (ledgerClient) => ledgerClient.post(entry))),
    handle(callModel, (request, context) =>
      withinLimit(findLimit(request.adapter, services.config), context, () =>
        attemptModelCall(request, context, { adapters: services, ledgerClients, observers }),
      ),
    ),
  ];
}
