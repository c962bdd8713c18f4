import { createInvoke, handle, type Invoke } from "../activities/handler.js";
import { toolHandlers } from "../activities/tools.js";
import { valueHandlers } from "../activities/values.js";
import type { Driver } from "../contracts/drivers.js";
import { describeEnvironment, type Environment } from "../contracts/operations.js";
import type { Config } from "./config.js";

export interface Services {
  drivers: ReadonlyMap<string, Driver>;
  environment: Environment;
  config: Config;
}

/** Everything that workflow code can ask of Node, for either host. */
export function wireHandlers({ drivers, environment }: Services): Invoke {
  return createInvoke([
    ...toolHandlers(drivers),
    ...valueHandlers,
    handle(describeEnvironment, async () => environment),
  ]);
}
