import type { AdapterKind, DescribeAdapterRequest } from "../../contracts/agents/adapters.js";
import { RunError } from "../../contracts/errors.js";
import { clip, listChoices } from "../../contracts/text.js";
import { type AgentConfig, isSdkModel } from "../../definition/agent-config.js";
import type { AgentSessionHost } from "../../definition/external-adapter.js";
import type { LimitsConfig } from "../limits/limit.js";
import type { Ledgers } from "./budget/ledger-client.js";
import { codingAgents, isExternalAdapter, own } from "./external/find-adapter.js";
import { configuredModel, type Model } from "./models/model.js";
import { findPricing, priceUnknown } from "./models/pricing.js";
import { providers } from "./models/providers.js";
import { callable } from "./models/specifications.js";

/** What the handlers of agent steps need of their host. */
export interface AgentServices {
  config: AgentConfig & LimitsConfig;
  /** The host that was given to `runWorkflow`. If there is one, it serves every adapter name. */
  agents?: AgentSessionHost;
  workspaceSlug?: string;
  /** Returns the model that a test has scripted, which stands in for every other. */
  standIn?(adapter: string): Promise<Model>;
  /** Default: a workflow for each capped run. */
  ledgers?: Ledgers;
  /** Aborts when the worker, or the in-process run, has ended. */
  closed?: AbortSignal;
}

function isExternal({ agents, config }: AgentServices, name: string): boolean {
  if (agents !== undefined) return true;
  const given = own(config.adapters, name);
  return given === undefined ? codingAgents.includes(name) : isExternalAdapter(given);
}

async function modelNamed({ config }: AgentServices, name: string): Promise<Model> {
  const given = own(config.adapters, name);
  if (isSdkModel(given)) return configuredModel(given);
  if (given !== undefined) {
    throw new RunError(
      "no_route",
      `the config's adapter "${name}" must be an AI SDK model, an ACP command or an AgentSessionHost`,
    );
  }
  const [, prefix = "", modelId] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
  const provider = providers.get(prefix);
  if (provider !== undefined && modelId !== undefined) return provider(modelId);
  const patterns = [...providers.keys()].map((known) => `${known}/<model>`);
  const choices = listChoices([...patterns, ...codingAgents, ...Object.keys(config.adapters ?? {})]);
  throw new RunError(
    "no_route",
    `unknown adapter ${JSON.stringify(clip(name, 200))}. Adapters: ${choices}. Add others under "adapters" in perdure.config.ts.`,
  );
}

/** Finds a model by its adapter's name, or says what to set. */
export async function findModel(services: AgentServices, name: string): Promise<Model> {
  const model = await (services.standIn?.(name) ?? modelNamed(services, name));
  return { ...model, sdk: callable(model.sdk) };
}

/**
 * Checks that a step's adapter can be used, and returns its kind. Fallbacks and the summariser are checked too, so that
 * a wrong one does not come to light only in an outage, or in a long conversation.
 */
export async function checkAdapters(
  services: AgentServices,
  { adapter, fallback = [], summarizer, capped, providerOptions }: DescribeAdapterRequest,
): Promise<AdapterKind> {
  if (isExternal(services, adapter)) return "external";
  const check = async (role: string, name: string, options?: typeof providerOptions): Promise<void> => {
    if (isExternal(services, name)) throw new RunError("invalid_workflow", `the ${role} "${name}" is not a model`);
    const model = await findModel(services, name);
    if (capped && (await findPricing(services.config, name, model, options)) === undefined)
      throw priceUnknown(name, options);
  };
  for (const name of [adapter, ...fallback]) await check("fallback", name, providerOptions);
  if (summarizer !== undefined) await check('"compact.adapter"', summarizer);
  return "model";
}
