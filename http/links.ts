// An approval link stands for one person at one gate. Its token holds those and an expiry, under an HMAC, so nothing is
// stored. A path may have several gates in turn, so the token also bounds when its gate opened.
import { createHmac, timingSafeEqual } from "node:crypto";
import type { Delivery } from "../client/answer.js";
import { askWorker } from "../client/ask-worker.js";
import { isOpen } from "../client/describe-run.js";
import type { OpenGate } from "../client/pending/pending.js";
import { resolveGate } from "../client/resolve-gate.js";
import { RunError } from "../contracts/errors.js";
import type { PendingGate } from "../contracts/gates.js";
import { checkOptions, duration, name, type Rules, required } from "../contracts/rules.js";
import { internalWire } from "../contracts/wire.js";
import { decide, type Verdict } from "./decide.js";
import type { Identity } from "./identity.js";
import type { HandlerContext } from "./options.js";
import { visibleRun } from "./visible-run.js";

export interface ApprovalLinkOptions {
  runId: string;
  /** The gate's full path. */
  step: string;
  /** Whoever has the link decides as this person. */
  who: string;
  /** For a gate that lists a role, and not this person. */
  role?: string;
  expiresInMs: number;
  /** The gate's `since`. Default: the link is for the gate that is open now. */
  since?: string;
  /** Where people reach the handler, with its `basePath`. Default: `PERDURE_URL`. */
  url?: string;
  /** The handler's `linkSecret`. Default: `PERDURE_LINK_SECRET`. */
  secret?: string;
}

interface Claims extends Pick<ApprovalLinkOptions, "runId" | "step" | "who" | "role"> {
  openedBy: number;
  expires: number;
}

const rules: Rules = {
  runId: required(name),
  step: required(name),
  who: required(name),
  role: name,
  expiresInMs: required(duration),
  since: name,
  url: name,
  secret: name,
};

const sign = (secret: string, body: string): string =>
  createHmac("sha256", secret).update(`perdure approval link\n${body}`).digest("base64url");

/** Returns a signed URL at which one person may decide at one gate. */
export function approvalLink(options: ApprovalLinkOptions): string {
  checkOptions("the link's options", options, rules);
  const { url = process.env.PERDURE_URL, secret = process.env.PERDURE_LINK_SECRET, ...rest } = options;
  if (!url || !secret) throw new RunError("input_invalid", "a link needs PERDURE_URL and PERDURE_LINK_SECRET");
  const { expiresInMs, since, ...about } = rest;
  const claims: Claims = {
    ...about,
    openedBy: since ? Date.parse(since) : Date.now(),
    expires: Date.now() + expiresInMs,
  };
  const body = Buffer.from(JSON.stringify(claims)).toString("base64url");
  return `${url.replace(/\/$/, "")}/link/${body}.${sign(secret, body)}`;
}

function readToken({ linkSecret = process.env.PERDURE_LINK_SECRET }: HandlerContext, token: string): Claims {
  const [body = ""] = token.split(".");
  const [given, wanted] = [Buffer.from(token), Buffer.from(`${body}.${sign(linkSecret ?? "", body)}`)];
  if (!linkSecret || given.length !== wanted.length || !timingSafeEqual(given, wanted))
    throw new RunError("link_invalid", "this link is not valid: it may have been cut short or altered");
  const claims: Claims = JSON.parse(Buffer.from(body, "base64url").toString());
  if (Date.now() >= claims.expires) throw new RunError("link_expired", "this link has expired");
  return claims;
}

export interface OpenedLink {
  identity: Identity;
  gate: OpenGate;
  expiresAt: string;
}

/** Returns a link's gate, and changes nothing. It throws `link_invalid`, `link_expired`, `gate_closed` or `no_worker`. */
export async function openLink(handler: HandlerContext, token: string): Promise<OpenedLink> {
  const { context } = handler;
  const { runId, step, who, role, openedBy, expires } = readToken(handler, token);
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
  return decide(handler.context, identity, gate.run.id, { ...verdict, step: gate.step, since: gate.since });
}
