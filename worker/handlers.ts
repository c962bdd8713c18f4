import { externalHandlers } from "../activities/agents/external/index.js";
import { type AgentServices, agentHandlers } from "../activities/agents/handlers.js";
import { cacheHandlers } from "../activities/cache.js";
import { graphHandlers } from "../activities/graphs/handlers.js";
import { createInvoke, type Invoke } from "../activities/handler.js";
import { resultHandlers } from "../activities/results/handlers.js";
import { type DriverSet, toolHandlers } from "../activities/tools.js";
import { valueHandlers } from "../activities/values.js";
import type { StepCache } from "../contracts/cache.js";
import type { AgentConfig } from "../definition/agent-config.js";
import type { AgentSessionHost } from "../definition/external-adapter.js";
import type { Config } from "./config.js";

export interface Services extends DriverSet, AgentServices {
  config: Config & AgentConfig;
  /** Default: a cache in storage. */
  cache?: StepCache;
  agents?: AgentSessionHost;
  workspaceSlug?: string;
  /** Aborts when the worker, or the in-process run, has ended. */
  closed?: AbortSignal;
}

/** Everything that workflow code can ask of Node, for either host. */
export function wireHandlers(services: Services): Invoke {
  return createInvoke([
    ...toolHandlers(services),
    ...valueHandlers,
    ...cacheHandlers(services.cache),
    ...agentHandlers(services),
    ...externalHandlers(services),
    ...graphHandlers(services),
    ...resultHandlers,
  ]);
}
