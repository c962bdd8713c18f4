import type { AdapterKind } from "../../contracts/agents/adapters.js";
import type { AgentStep } from "../../contracts/agents/step.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { listChoices } from "../../contracts/text.js";
import { resolved } from "../calls/stored-values.js";
import type { Place } from "../place.js";
import { Value } from "../value.js";

/** A step's session is bound under its id after this prefix, where selectors do not see it. */
const SESSION_KEY = "session.";

/** A session as later steps find it. */
export type BoundSession = {
  id: string;
  state: Json;
  adapter: string;
  kind: AdapterKind;
  cwd: string | null;
  /** The id of the step that began it. */
  origin: string;
  /** A digest of its prompts and replies. */
  turns: string;
};

async function boundTo(place: Place, stepId: string): Promise<BoundSession | undefined> {
  const value = place.scope.get(SESSION_KEY + stepId);
  return value && ((await resolved(place, value)).wire as BoundSession);
}

/** The conversation that a step continues, with every turn that has been taken in it in this scope. */
export async function findSession(place: Place, { id, sessionRef }: AgentStep): Promise<BoundSession | undefined> {
  if (sessionRef === undefined) return undefined;
  const named = await boundTo(place, sessionRef);
  if (named !== undefined) {
    const latest = await boundTo(place, named.origin);
    return latest?.id === named.id ? latest : named;
  }
  if (sessionRef === id) return undefined;
  const choices = place.scope.stepIds().filter((step) => place.scope.get(SESSION_KEY + step) !== undefined);
  throw new RunError(
    "invalid_workflow",
    `"sessionRef" is "${sessionRef}", but no agent step of that id has succeeded in this scope. ` +
      `Those that have: ${listChoices(choices)}.`,
  );
}

export async function bindSession(place: Place, stepId: string, session: BoundSession): Promise<void> {
  const value = Value.ofWire(session);
  // The step that began it may since have begun another, in a later iteration.
  if ((await boundTo(place, session.origin))?.id === session.id) place.scope.set(SESSION_KEY + session.origin, value);
  place.scope.set(SESSION_KEY + stepId, value);
}
