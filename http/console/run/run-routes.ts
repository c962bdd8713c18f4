import { type Context, Hono } from "hono";
import { defined } from "../../../contracts/json.js";
import { type Authenticated, permitted } from "../../middleware/authenticate.js";
import { retryOptionsFor } from "../../retry-options.js";
import { serverSentEvents } from "../../server-sent-events.js";
import { type VisibleRun, visibleRun } from "../../visible-run.js";
import type { ConsoleContext } from "../context.js";
import { readForm } from "../form.js";
import { html } from "../html.js";
import { pageResponse } from "../layout.js";
import { type Outcome, outcomeNotice } from "../parts.js";
import { LivePages } from "./live-pages.js";
import { stepOfChild } from "./open-steps.js";
import { readRunWithin } from "./read-run.js";
import { runContent } from "./run-page.js";
import { readView } from "./view.js";

/** How long a page waits for the run before it is sent. Its script fetches what comes later. */
const PATIENCE_MS = 700;

/** A run's page, the stream that keeps it live, and what its buttons do. */
export function runRoutes(site: ConsoleContext): Hono<Authenticated> {
  const { client, context, reader, urls } = site;
  const live = new LivePages(site);
  const target = (c: Context<Authenticated>): Promise<VisibleRun> =>
    visibleRun(context, c.var.identity, c.req.param("id") as string);
  const showRun = (c: Context, id: string, done?: Outcome): Response => c.redirect(urls.run(id, { done }), 303);
  const app = new Hono<Authenticated>();

  app.get("/runs/:id", async (c) => {
    const { identity } = c.var;
    const { runId, root } = await target(c);
    const id = root.workflowId;
    if (runId !== id) return c.redirect(urls.run(id, { step: stepOfChild(id, runId) }));
    const view = readView(c.req.query());
    const reading = await context.call(() => readRunWithin(reader, root, view, PATIENCE_MS));
    const content = runContent({ urls, reading, view, mayOperate: identity.can.includes("operate") });
    const body = html`${outcomeNotice(c.req.query("done"))}
      <div id="offline" class="notice warn" role="status" hidden>This page is not being updated. It keeps trying to connect.</div>
      <div id="run" data-live="${urls.below(id, "live")}" ${reading.final && "data-final"}>${content}</div>`;
    return pageResponse(urls, { title: id, section: "runs", body }, identity);
  });

  app.get("/runs/:id/live", async (c) => {
    const { root } = await target(c);
    const [view, mayOperate] = [readView(c.req.query()), c.var.identity.can.includes("operate")];
    return serverSentEvents((signal) => live.subscribe(root, view, mayOperate, signal));
  });

  app.post("/runs/:id/cancel", permitted("operate"), async (c) => {
    const { runId } = await target(c);
    const { requested } = await client.cancel(runId, { reason: (await readForm(c)).reason?.trim() || undefined });
    return showRun(c, runId, requested ? undefined : "ended");
  });

  app.post("/runs/:id/retry", permitted("operate"), async (c) => {
    const { runId } = await target(c);
    const { from, failedItems, maxTotalCostUsd: cap } = await readForm(c);
    const asked = { from, failedItems: failedItems ? true : undefined, maxTotalCostUsd: cap ? Number(cap) : undefined };
    const started = await client.retry(runId, defined(retryOptionsFor(c.var.identity, asked)));
    return showRun(c, started.runId, started.created ? "started" : "attached");
  });

  for (const action of ["pause", "unpause"] as const) {
    app.post(`/runs/:id/${action}`, permitted("operate"), async (c) => {
      const { runId } = await target(c);
      const { outcome } = await client[action](runId);
      return showRun(c, runId, outcome === "ended" ? "ended" : outcome === "queued" ? "queued" : undefined);
    });
  }
  return app;
}
