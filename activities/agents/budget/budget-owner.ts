import type { Context } from "@temporalio/activity";
import { newNamedLedger } from "../../../contracts/agents/ledger.js";
import { closeBudget, openBudget } from "../../../contracts/agents/named-budget.js";
import { RunError } from "../../../contracts/errors.js";
import { budgetFolder, budgetOwnerId, budgetTotals } from "../../../storage/budget-totals.js";
import { type Handler, handle } from "../../handler.js";

// Temporal's packages are imported lazily, since the in-process host does not need them.
const currentContext = async (): Promise<Context> => (await import("@temporalio/activity")).Context.current();

/** What the workflow that owns a named budget asks of its worker. */
export const budgetOwnerHandlers: Handler[] = [
  handle(openBudget, async ({ key, epoch, state: carried }, { storage }) => {
    const { client, info } = await currentContext();
    const { replayBudget } = await import("../../../internals/ledger-history.js");
    const folder = budgetFolder(client.options.namespace, key);
    const owner = info.workflowExecution?.runId;
    const stored = carried === undefined ? (await budgetTotals.get(storage, folder))?.record : { state: carried };
    const { state: last = newNamedLedger(), owner: former } = stored ?? {};
    // An owner finds its own name there if its first task is tried again.
    const state =
      former === owner ? last : await replayBudget(client, budgetOwnerId(key), { state: last, owner: former });
    if (await budgetTotals.put(storage, folder, { epoch, serial: 0 }, { state, owner })) return state;
    throw new RunError("budget_unreachable", `${folder} was written by a workflow that started after this one`);
  }),
  handle(closeBudget, async ({ key, epoch, state }, { storage }) => {
    const { client } = await currentContext();
    await budgetTotals.put(storage, budgetFolder(client.options.namespace, key), { epoch, serial: 1 }, { state });
    return null;
  }),
];
