import type { PendingGate } from "../contracts/gates.js";
import { defined, type Json } from "../contracts/json.js";
import { brieflyRetryingStorage } from "../storage/retrying-storage.js";
import { resolveValue } from "../storage/values.js";
import type { ClientContext } from "./context.js";

/** Returns the gate with its value and artifacts read from storage, for a person to see. They stay in wire form. */
export async function resolveGate({ storage }: ClientContext, gate: PendingGate): Promise<PendingGate> {
  const resolve = async (wire?: Json): Promise<Json | undefined> =>
    wire === undefined ? undefined : resolveValue(brieflyRetryingStorage(storage), wire);
  return defined({ ...gate, value: await resolve(gate.value), artifacts: await resolve(gate.artifacts) });
}
