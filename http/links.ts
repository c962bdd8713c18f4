import type { Delivery } from "../client/answer.js";
import { askWorker } from "../client/ask-worker.js";
import { isOpen } from "../client/describe-run.js";
import type { OpenGate } from "../client/pending/pending.js";
import { resolveGate } from "../client/resolve-gate.js";
import { RunError } from "../contracts/errors.js";
import type { PendingGate } from "../contracts/gates.js";
import { internalWire } from "../contracts/wire.js";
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
  return context.call(async () => {
    const query = { name: internalWire.gate, args: [step] };
    const reply = isOpen(root) ? await askWorker<PendingGate | null>(context, root, query) : undefined;
    if (reply?.unanswered !== undefined) throw new RunError("no_worker", "the run does not answer. Try again later.");
    const gate = reply?.value;
    if (gate?.kind !== "approval" || Date.parse(gate.since) > openedBy)
      throw new RunError("gate_closed", "the gate has closed, and takes no more decisions");
    const run = { id: root.workflowId, workflow: root.type };
    return {
      identity,
      gate: { run, ...(await resolveGate(context, gate)) },
      expiresAt: new Date(expires).toISOString(),
    };
  });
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
