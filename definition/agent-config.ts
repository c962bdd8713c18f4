import type { Price } from "../contracts/agents/adapters.js";
import { isRecord } from "../contracts/json.js";
import type { ExternalAdapter } from "./external-adapter.js";

/** What Perdure needs to see of an AI SDK language model, such as `createMistral()("mistral-large-latest")`. */
export interface SdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): unknown;
}

/** The part of `perdure.config.ts` that is about agents. */
export interface AgentConfig {
  /** By the name that a step gives as its `adapter`. */
  adapters?: Record<string, SdkModel | ExternalAdapter>;
  /** By adapter. Each replaces the price that Perdure knows, if it knows one. */
  prices?: Record<string, Price>;
  /** In tokens, by adapter, for `compact`. Each replaces the window that Perdure knows, if it knows one. */
  contextWindows?: Record<string, number>;
}

export const isSdkModel = (value: unknown): value is SdkModel =>
  isRecord(value) && typeof value.doStream === "function";

const isAmount = (value: unknown): boolean => typeof value === "number" && Number.isFinite(value) && value >= 0;

export function isPrice(value: unknown): value is Price {
  if (!isRecord(value)) return false;
  const { input, output, cacheRead = 0, cacheWrite = 0, ...rest } = value;
  const keys = Object.keys(value).join();
  if (keys === "perTurn") return isAmount(value.perTurn);
  return [input, output, cacheRead, cacheWrite].every(isAmount) && Object.keys(rest).length === 0;
}
