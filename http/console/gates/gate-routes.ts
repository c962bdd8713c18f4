import { type Context, Hono } from "hono";
import type { OpenGate } from "../../../client/pending/pending.js";
import { readGate } from "../../../client/pending/read-gate.js";
import { RunError } from "../../../contracts/errors.js";
import { decide } from "../../decide.js";
import { decideByLink, type OpenedLink, openLink } from "../../links.js";
import { type Authenticated, permitted } from "../../middleware/authenticate.js";
import { visibleRun } from "../../visible-run.js";
import type { ConsoleContext } from "../context.js";
import { readForm, requireField } from "../form.js";
import { type Content, html } from "../html.js";
import { type Page, pageResponse } from "../layout.js";
import { outcomeNotice, relativeTime } from "../parts.js";
import { gateCard, type Refusal } from "./gate-card.js";
import { inboxPage } from "./inbox-page.js";
import { submitDecision } from "./submit-decision.js";

function approvalPage(content: Content, refusal?: Refusal): Page {
  return { title: "Approval", narrow: true, status: refusal && 409, body: html`<h1>Approval</h1>${content}` };
}

/** The inbox, and a page for each gate, to which its form is sent. */
export function gateRoutes(site: ConsoleContext): Hono<Authenticated> {
  const { context, urls } = site;

  async function namedGate(c: Context<Authenticated>): Promise<OpenGate> {
    const { root } = await visibleRun(context, c.var.identity, c.req.param("id") as string);
    const gate = await context.call(() => readGate(context, root, requireField(c.req.query(), "step")));
    if (gate?.kind === "approval") return gate;
    throw new RunError("gate_closed", "the gate has closed, and takes no more decisions");
  }

  function show({ var: { identity } }: Context<Authenticated>, gate: OpenGate, refusal?: Refusal): Response {
    const card = gateCard(gate, { identity, refusal, runUrl: urls.run(gate.run.id) });
    return pageResponse(urls, approvalPage(card, refusal), identity);
  }

  return new Hono<Authenticated>()
    .get("/", async (c) => pageResponse(urls, await inboxPage(site, c.var.identity, c.req.query()), c.var.identity))
    .get("/runs/:id/gate", async (c) => show(c, await namedGate(c)))
    .post("/runs/:id/gate", permitted("approve"), async (c) => {
      const gate = await namedGate(c);
      const { id } = gate.run;
      const done = await submitDecision(gate, await readForm(c), (verdict) =>
        decide(context, c.var.identity, id, verdict),
      );
      if (typeof done !== "string") return show(c, gate, done);
      return c.redirect(c.req.query("back") === "run" ? urls.run(id, { done }) : urls.inbox({ done }), 303);
    });
}

/** The page of an approval link. Its token is its only credential, and shows nothing but its gate. */
export function linkRoutes(site: ConsoleContext): Hono {
  function show({ gate, identity, expiresAt }: OpenedLink, refusal?: Refusal): Response {
    const terms = html`<p class="hint">This link decides as <b>${identity.who}</b>, and expires ${relativeTime(expiresAt)}.</p>`;
    return pageResponse(site.urls, approvalPage([gateCard(gate, { identity, refusal }), terms], refusal));
  }

  return new Hono()
    .get("/link/:token", async (c) => show(await openLink(site, c.req.param("token"))))
    .post("/link/:token", async (c) => {
      const token = c.req.param("token");
      const link = await openLink(site, token);
      const done = await submitDecision(link.gate, await readForm(c), (verdict) => decideByLink(site, token, verdict));
      if (typeof done !== "string") return show(link, done);
      const question = html`<article class="card gate"><h2 class="text">${link.gate.prompt}</h2>${outcomeNotice(done)}</article>`;
      return pageResponse(site.urls, approvalPage([question, html`<p class="hint">You may close this page.</p>`]));
    });
}
