import { listChoices } from "../../contracts/text.js";
import type { AgentConfig } from "../../definition/agent-config.js";
import type { Driver } from "../../definition/driver.js";
import { codingAgents } from "../agents/external/find-adapter.js";
import { providers } from "../agents/models/providers.js";
import type { LimitsConfig } from "./limit.js";

/** Returns a warning for each name in the config's `limits` that this worker could never apply. */
export function unknownLimitWarnings(config: LimitsConfig & AgentConfig, drivers: Iterable<Driver>): string[] {
  const tools = new Set([...drivers].flatMap(({ implementations = [] }) => implementations.map(({ tool }) => tool.id)));
  const adapters = [...Object.keys(config.adapters ?? {}), ...codingAgents];
  const isModel = (name: string): boolean => providers.has(/^([^/]+)\/./.exec(name)?.[1] ?? "");
  const patterns = [...providers.keys()].map((provider) => `${provider}/<model>`);
  return Object.keys(config.limits ?? {})
    .filter((name) => !tools.has(name) && !adapters.includes(name) && !isModel(name))
    .map(
      (name) =>
        `The config's "limits" has ${JSON.stringify(name)}, which is no tool or adapter of this worker, and so limits ` +
        `nothing here. Tools: ${listChoices(tools)}. Adapters: ${listChoices([...adapters, ...patterns])}.`,
    );
}
