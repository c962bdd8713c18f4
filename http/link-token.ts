// An approval link stands for one person at one gate. Its token holds those and an expiry, under an HMAC, so nothing is
// stored. A path may have several gates in turn, so the token also bounds when its gate opened.
import type { AsyncLocalStorage } from "node:async_hooks";
import { createHmac, timingSafeEqual } from "node:crypto";
import { RunError } from "../contracts/errors.js";
import { type GateEvent, HOOK_EVENT } from "../contracts/gates.js";
import { anything, checkOptions, duration, name, type Rules, required, rule } from "../contracts/rules.js";
import { whoRule } from "./identity.js";

export interface ApprovalLinkOptions {
  runId: string;
  /** The gate's full path. */
  step: string;
  /** Whoever has the link decides as this person. */
  who: string;
  /** For a gate that lists a role, and not this person. */
  role?: string;
  expiresInMs: number;
  /** The gate's `since`. Default: that of the gate for which the hook was called, or else of the one that is open now. */
  since?: string;
  /** Where people reach the handler, with its `basePath`. Default: `PERDURE_URL`. */
  url?: string;
  /** The handler's `linkSecret`. Default: `PERDURE_LINK_SECRET`. */
  secret?: string;
}

interface Claims extends Pick<ApprovalLinkOptions, "runId" | "step" | "who" | "role"> {
  /** The link is not for a gate that has opened after this time. */
  openedBy: number;
  expires: number;
}

const rules: Rules = {
  runId: required(name),
  step: required(name),
  who: required(whoRule),
  role: name,
  expiresInMs: required(duration),
  since: rule(`a gate's "since"`, (since) => typeof since === "string" && !Number.isNaN(Date.parse(since))),
  url: anything,
  secret: anything,
};

const SECRET_LENGTH = 16;

/** Throws for a secret that could be guessed, without showing it. */
export function checkLinkSecret(option: string, secret: unknown): asserts secret is string {
  if (typeof secret === "string" && secret.length >= SECRET_LENGTH) return;
  const wanted = `a secret of at least ${SECRET_LENGTH} characters, such as \`openssl rand -hex 32\` gives`;
  throw new RunError(
    "input_invalid",
    `approval links need ${wanted}, in PERDURE_LINK_SECRET or the option "${option}"`,
  );
}

function signed(secret: string, body: string): string {
  return `${body}.${createHmac("sha256", secret).update(`perdure approval link\n${body}`).digest("base64url")}`;
}

/** A hook may be called late, and a worker's clock may differ from the server's, so the gate's own time is better than now. */
function sinceInHook(step: string): string | undefined {
  const event = (globalThis as { [HOOK_EVENT]?: AsyncLocalStorage<Partial<GateEvent>> })[HOOK_EVENT]?.getStore();
  return event?.gate?.step === step ? event.gate.since : undefined;
}

/** Returns a signed URL at which one person may decide at one gate. It sends no request, so a gate hook's driver can call it. */
export function approvalLink(options: ApprovalLinkOptions): string {
  checkOptions("the link's options", options, rules);
  const { runId, step, who, role, expiresInMs, since = sinceInHook(step) } = options;
  const { url = process.env.PERDURE_URL, secret = process.env.PERDURE_LINK_SECRET } = options;
  if (typeof url !== "string" || !/^https?:\/\/[^?#]+$/.test(url)) {
    const wanted = "the handler's URL, such as https://example.com/perdure";
    throw new RunError("input_invalid", `approval links need ${wanted}, in PERDURE_URL or the option "url"`);
  }
  checkLinkSecret("secret", secret);
  const now = Date.now();
  const claims: Claims = {
    runId,
    step,
    who,
    role,
    openedBy: since ? Date.parse(since) : now,
    expires: now + expiresInMs,
  };
  return `${url.replace(/\/$/, "")}/link/${signed(secret, Buffer.from(JSON.stringify(claims)).toString("base64url"))}`;
}

/** Returns what a link's token says, or throws `link_invalid` or `link_expired`. With no secret, no token is valid. */
export function readLinkToken(secret: string | undefined, token: string): Claims {
  const [body = ""] = token.split(".");
  const [given, wanted] = [Buffer.from(token), Buffer.from(signed(secret ?? "", body))];
  if (secret === undefined || given.length !== wanted.length || !timingSafeEqual(given, wanted))
    throw new RunError("link_invalid", "this link is not valid: it may have been cut short or altered");
  const claims: Claims = JSON.parse(Buffer.from(body, "base64url").toString());
  if (Date.now() >= claims.expires) throw new RunError("link_expired", "this link has expired");
  return claims;
}
