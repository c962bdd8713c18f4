import type { Delivery } from "../client/answer.js";
import type { OpenGate } from "../client/pending/pending.js";
import { readGate } from "../client/pending/read-gate.js";
import { RunError } from "../contracts/errors.js";
import { decide, type Verdict } from "./decide.js";
import type { Identity } from "./identity.js";
import { readLinkToken } from "./link-token.js";
import type { HandlerContext } from "./options.js";
import { visibleRun } from "./visible-run.js";

export interface OpenedLink {
  identity: Identity;
  gate: OpenGate;
  expiresAt: string;
}

/** Returns a link's gate, and changes nothing. It throws `link_invalid`, `link_expired`, `gate_closed` or `no_worker`. */
export async function openLink(handler: HandlerContext, token: string): Promise<OpenedLink> {
  const { context } = handler;
  const { runId, step, who, role, openedBy, expires } = readLinkToken(handler.linkSecret, token);
  const identity: Identity = { who, roles: role === undefined ? [] : [role], can: ["approve"] };
  const { root } = await visibleRun(context, identity, runId);
  const gate = await context.call(() => readGate(context, root, step));
  if (gate?.kind !== "approval") throw new RunError("gate_closed", "the gate has closed, and takes no more decisions");
  if (Date.parse(gate.since) > openedBy)
    throw new RunError("gate_closed", "this link was made before the gate that is now open, and is not for that one");
  return { identity, gate, expiresAt: new Date(expires).toISOString() };
}

/** Decides at a link's gate, as its person. It throws what {@link openLink} throws. */
export async function decideByLink(
  handler: HandlerContext,
  token: string,
  verdict: Pick<Verdict, "approved" | "note" | "value">,
): Promise<Delivery> {
  const { identity, gate } = await openLink(handler, token);
  return decide(handler.context, identity, gate.run.id, { ...verdict, step: gate.step, since: gate.since }, "link");
}
