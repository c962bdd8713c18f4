import { cacheHandlers } from "../activities/cache.js";
import { createInvoke, handle, type Invoke } from "../activities/handler.js";
import { type DriverSet, toolHandlers } from "../activities/tools.js";
import { valueHandlers } from "../activities/values.js";
import type { StepCache } from "../contracts/cache.js";
import { describeEnvironment, type Environment } from "../contracts/operations.js";
import type { Config } from "./config.js";

export interface Services extends DriverSet {
  environment: Environment;
  config: Config;
  /** Default: a cache in storage. */
  cache?: StepCache;
}

/** Everything that workflow code can ask of Node, for either host. */
export function wireHandlers(services: Services): Invoke {
  return createInvoke([
    ...toolHandlers(services),
    ...valueHandlers,
    ...cacheHandlers(services.cache),
    handle(describeEnvironment, async () => services.environment),
  ]);
}
