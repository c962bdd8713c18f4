import type { AdapterKind } from "../../contracts/agents/adapters.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { listChoices } from "../../contracts/text.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import { resolved } from "../calls/stored-values.js";
import type { RunContext } from "../context.js";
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

async function boundTo(ctx: RunContext, stepId: string): Promise<BoundSession | undefined> {
  const value = ctx.scope.get(SESSION_KEY + stepId);
  return value && ((await resolved(ctx, value)).wire as BoundSession);
}

/** The conversation that a step continues, with every turn that has been taken in it in this scope. */
export async function findSession(ctx: RunContext, { id, sessionRef }: AgentStep): Promise<BoundSession | undefined> {
  if (sessionRef === undefined) return undefined;
  const named = await boundTo(ctx, sessionRef);
  if (named !== undefined) {
    const latest = await boundTo(ctx, named.origin);
    return latest?.id === named.id ? latest : named;
  }
  if (sessionRef === id) return undefined;
  const choices = ctx.scope.stepIds().filter((step) => ctx.scope.get(SESSION_KEY + step) !== undefined);
  throw new RunError(
    "invalid_workflow",
    `"sessionRef" is "${sessionRef}", but no agent step of that id has succeeded in this scope. ` +
      `Those that have: ${listChoices(choices)}.`,
  );
}

export async function bindSession(ctx: RunContext, stepId: string, session: BoundSession): Promise<void> {
  const value = Value.ofWire(session);
  // The step that began it may since have begun another, in a later iteration.
  if ((await boundTo(ctx, session.origin))?.id === session.id) ctx.scope.set(SESSION_KEY + session.origin, value);
  ctx.scope.set(SESSION_KEY + stepId, value);
}
