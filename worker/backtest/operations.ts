// All that the interpreter asks of Node in a backtest passes through here. What is not listed is refused, so no driver is
// called, and nothing is written but to memory.
import type { Ledgers } from "../../activities/agents/budget/ledger-client.js";
import type { Invoke } from "../../activities/handler.js";
import { describeAdapter, storeFiles } from "../../contracts/agents/adapters.js";
import { postEntry } from "../../contracts/agents/budget.js";
import { listTools } from "../../contracts/agents/listed-tools.js";
import { callModel } from "../../contracts/agents/model-call.js";
import { awaitsReply, importMessages } from "../../contracts/agents/thread.js";
import { keyOfRequest, type PastRun } from "../../contracts/backtest.js";
import { writeJournal } from "../../contracts/journal.js";
import { type AttemptResult, loadValue, storeValue } from "../../contracts/operations.js";
import { appendExchange, inspectReply, readStandard } from "../../contracts/results/operations.js";
import { acquirePermit, findAbandoned, releasePermit } from "../../contracts/semaphore.js";
import { memoryStorage } from "../../storage/memory-storage.js";
import type { Storage } from "../../storage/storage.js";
import { VALUES_AREA } from "../../storage/values.js";

const namesOf = (...operations: { name: string }[]): Set<string> => new Set(operations.map(({ name }) => name));

/** These only read, or write to the backtest's own memory. */
const HARMLESS = namesOf(loadValue, storeValue, storeFiles);

const FOR_LIVE_AGENTS = namesOf(
  ...[describeAdapter, callModel, postEntry, awaitsReply, importMessages, readStandard, inspectReply, appendExchange],
  ...[acquirePermit, releasePermit, findAbandoned],
);

/** What the runs of a backtest with live agents share. */
export interface LiveBudget {
  ledgers: Ledgers;
  /** In billionths of a dollar, as is `spent`. */
  cap: number;
  spent: number;
}

/** Returns a storage that reads the past run's values, and keeps in memory whatever is written. */
export function scratchStorage(real: Storage): Storage {
  const memory = memoryStorage();
  return {
    ...memory,
    get: async (key) => (await memory.get(key)) ?? (key.startsWith(`${VALUES_AREA}/`) ? real.get(key) : undefined),
  };
}

/** Returns what answers an operation with no effect on the world, or says why it cannot be answered so. */
export function harmlessOnly(
  { replies }: PastRun,
  invoke: Invoke,
  live: boolean,
): (...call: Parameters<Invoke>) => Promise<AttemptResult<unknown> | { refused: string }> {
  const recorded = new Map(replies);
  return async (invocation, context) => {
    const { op, request } = invocation;
    if (op === writeJournal.name) return { result: [] };
    const result =
      op === listTools.name || op === storeFiles.name ? recorded.get(keyOfRequest(op, request)) : undefined;
    if (result !== undefined) return { result };
    if (HARMLESS.has(op) || (live && FOR_LIVE_AGENTS.has(op))) return invoke(invocation, context);
    if (op === listTools.name) return { refused: "it lists an MCP server's tools, which the old run did not" };
    return { refused: "it would act on the world, and has no recorded result" };
  };
}
