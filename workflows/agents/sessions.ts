import type { AdapterKind } from "../../contracts/agents/adapters.js";
import type { InputMessage } from "../../contracts/agents/model-call.js";
import { RunError } from "../../contracts/errors.js";
import type { Json } from "../../contracts/json.js";
import { digest, listChoices } from "../../contracts/text.js";
import type { AgentStep } from "../../definition/kinds/agent.js";
import { kindOf, type Step } from "../../definition/kinds/index.js";
import { resolved } from "../calls/stored-values.js";
import type { Address, RunContext } from "../context.js";
import type { Scope } from "../scope.js";
import { Value } from "../value.js";

/** A step's session is bound under its id after this prefix, where selectors do not see it. */
export const SESSION_KEY = "session.";

/** Under a step's id after this prefix is `true` from when its loop begins anew, until the step has taken a turn. */
const AFRESH_KEY = "afresh.";

/** Before this patch a failure dropped its sessions, and a step that named one failed where it now calls a model. */
export const KEEPS_TURNS = "perdure-failed-turn-kept";

/** A session as later steps find it. */
export type BoundSession = {
  id: string;
  state: Json;
  unsent?: InputMessage[];
  adapter: string;
  kind: AdapterKind;
  cwd: string | null;
  /** The id of the step that began it. */
  origin: string;
  /** A digest of its prompts and replies. */
  turns: string;
};

export const newSessionId = ({ execution, path }: RunContext): string =>
  `sess_${digest(`${execution.run.keySeed}\n${path}`)}`;

export const threadSessionId = (name: string): string => `sess_${digest(name)}`;

/** Returns the agent steps in a list, at any depth. Those that a fan-out's function will make cannot be seen. */
function agentsIn(steps: readonly Step[] = []): AgentStep[] {
  return steps.flatMap((step) => [
    ...(step.kind === "agent" ? [step] : []),
    ...[...kindOf(step).lists(step), { steps: step.catch?.steps }].flatMap((list) => agentsIn(list.steps)),
  ]);
}

/** The ids that the `sessionRef`s in each list name. A list is read once, however many of its steps ask. */
const namedIn = new WeakMap<readonly Step[], Set<string | undefined>>();

/** Whether a step continues a conversation, or another in the lists around it continues the step's. */
export function isContinued(ctx: RunContext, { id, sessionRef, thread, messages }: AgentStep): boolean {
  if ((sessionRef ?? thread ?? messages) !== undefined) return true;
  for (let address: Address | undefined = ctx.address; address !== undefined; address = address.parent) {
    const { list } = address;
    if (list === undefined) continue;
    if (!namedIn.has(list)) namedIn.set(list, new Set(agentsIn(list).map((step) => step.sessionRef)));
    if (namedIn.get(list)?.has(id)) return true;
  }
  return false;
}

/**
 * Called as a loop begins. An outer loop or a manifest's route may have run it before, and the steps in it that continue
 * their own sessions must not continue those. Any other step that names them still finds them.
 */
export function startAfresh({ scope, execution }: RunContext, body: readonly Step[]): void {
  for (const { id, sessionRef } of agentsIn(body)) {
    if (sessionRef !== id || scope.get(SESSION_KEY + id) === undefined) continue;
    if (execution.host.patched("perdure-loop-starts-afresh")) scope.set(AFRESH_KEY + id, Value.of(true));
  }
}

/** Returns the bindings of this layer that are about sessions. */
export const sessionsIn = ({ own }: Scope): [string, Value][] =>
  [...own].filter(([key]) => key.startsWith(SESSION_KEY) || key.startsWith(AFRESH_KEY));

/**
 * Copies the sessions out of a scope whose bindings are dropped: a `catch` handler's, or that of a branch when its
 * `parallel` has failed. The turns that were taken there have still happened.
 */
export function keepSessions(from: Scope, { scope, execution }: RunContext): void {
  for (const [key, value] of sessionsIn(from)) if (execution.host.patched(KEEPS_TURNS)) scope.set(key, value);
}

async function boundTo(ctx: RunContext, stepId: string): Promise<BoundSession | undefined> {
  const value = ctx.scope.get(SESSION_KEY + stepId);
  return value && ((await resolved(ctx, value)).wire as BoundSession);
}

/** The conversation that a step continues, with every turn that has been taken in it in this scope. */
export async function findSession(ctx: RunContext, { id, sessionRef }: AgentStep): Promise<BoundSession | undefined> {
  if (sessionRef === undefined) return undefined;
  if (sessionRef === id && ctx.scope.get(AFRESH_KEY + id)?.encoded.wire === true) return undefined;
  const named = await boundTo(ctx, sessionRef);
  if (named !== undefined) {
    const latest = await boundTo(ctx, named.origin);
    return latest?.id === named.id ? latest : named;
  }
  if (sessionRef === id) return undefined;
  const choices = ctx.scope.stepIds().filter((step) => ctx.scope.get(SESSION_KEY + step) !== undefined);
  throw new RunError(
    "invalid_workflow",
    `"sessionRef" is "${sessionRef}", but no agent step of that id has taken a turn in this scope. ` +
      `Those that have: ${listChoices(choices)}.`,
  );
}

export async function bindSession(ctx: RunContext, stepId: string, session: BoundSession): Promise<void> {
  const value = Value.ofWire(session);
  // The step that began it may since have begun another, in a later iteration.
  if ((await boundTo(ctx, session.origin))?.id === session.id) ctx.scope.set(SESSION_KEY + session.origin, value);
  ctx.scope.set(SESSION_KEY + stepId, value);
  if (ctx.scope.get(AFRESH_KEY + stepId) !== undefined) ctx.scope.set(AFRESH_KEY + stepId, Value.of(false));
}
