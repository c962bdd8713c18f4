import { ledgerWire } from "../../contracts/agents/budget.js";
import { limiterWire } from "../../contracts/limiter.js";
import { ledgerWorkflow } from "./ledger.js";
import { limiterWorkflow } from "./limiter.js";

type SystemWorkflow = (...args: never[]) => Promise<unknown>;

/** Perdure's own machinery, by workflow type. Each type begins with `internalWire.systemPrefix`. */
export const systemWorkflows: ReadonlyMap<string, SystemWorkflow> = new Map<string, SystemWorkflow>([
  [ledgerWire.type, ledgerWorkflow],
  [limiterWire.type, limiterWorkflow],
]);
