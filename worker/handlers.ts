import type { AgentServices } from "../activities/agents/adapters.js";
import { externalHandlers } from "../activities/agents/external/run-turn.js";
import { agentHandlers } from "../activities/agents/handlers.js";
import { cacheHandlers } from "../activities/cache.js";
import { graphHandlers } from "../activities/graphs/handlers.js";
import { createInvoke, type Handler, handle, type Invoke } from "../activities/handler.js";
import { inspectCallHandler } from "../activities/inspect-call.js";
import { journalHandlers } from "../activities/journal.js";
import { listToolsHandler } from "../activities/list-tools.js";
import { lostChildHandler } from "../activities/lost-child.js";
import { resultHandlers } from "../activities/results/handlers.js";
import { semaphoreHandlers } from "../activities/semaphores/handlers.js";
import type { Semaphores } from "../activities/semaphores/semaphores.js";
import { threadHandlers } from "../activities/threads/handlers.js";
import { type DriverSet, toolHandlers } from "../activities/tools.js";
import type { StepCache } from "../contracts/cache.js";
import { requireReadable } from "../contracts/large-values.js";
import { loadValue, storeValue } from "../contracts/operations.js";
import { putValue, resolveValue } from "../storage/values.js";
import type { Config } from "./config.js";

export interface Services extends DriverSet, AgentServices {
  config: Config;
  /** Default: a cache in storage. */
  cache?: StepCache;
  /** Default: a workflow for each key that is in use. */
  semaphores?: Semaphores;
  /** Workflow code runs in Temporal's sandbox, which cannot be given a value of any size. */
  sandboxed?: boolean;
}

const loadHandler = ({ sandboxed }: Services): Handler =>
  handle(loadValue, async (wire, { storage }) => {
    const whole = await resolveValue(storage, wire);
    if (sandboxed && whole !== wire) requireReadable(whole, "a value that the step reads");
    return whole;
  });

/** Returns the function that answers all that workflow code can ask of Node. Both hosts use it. */
export function wireHandlers(services: Services, ...more: Handler[]): Invoke {
  return createInvoke([
    ...toolHandlers(services),
    inspectCallHandler(services),
    listToolsHandler(services),
    handle(storeValue, (value, { storage }) => putValue(storage, value)),
    loadHandler(services),
    lostChildHandler,
    ...journalHandlers(),
    ...cacheHandlers(services.cache),
    ...agentHandlers(services),
    ...semaphoreHandlers(services.semaphores),
    ...threadHandlers,
    ...externalHandlers(services),
    ...graphHandlers(services),
    ...resultHandlers,
    ...more,
  ]);
}
