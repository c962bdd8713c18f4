// The console is rendered on the server, and every action is a form, so it works with no script. Its one script keeps a
// run's page live. Whatever a page reads or does passes the same guards as the API's routes.
import { Hono } from "hono";
import { RunError } from "../../contracts/errors.js";
import { errorResponse, failureOf } from "../errors.js";
import { type Authenticated, authenticated, permitted } from "../middleware/authenticate.js";
import type { HandlerContext } from "../options.js";
import type { ConsoleContext } from "./context.js";
import { errorPage } from "./error-page.js";
import { gateRoutes, linkRoutes } from "./gates/gate-routes.js";
import { pageResponse } from "./layout.js";
import { runRoutes } from "./run/run-routes.js";
import { WorkflowReader } from "./run/workflow-reader.js";
import { runsPage } from "./runs-page.js";
import { Urls } from "./urls.js";

/** The console's pages. They take every path that is left, so they are mounted last. */
export function consoleRoutes(handler: HandlerContext): Hono<Authenticated> {
  const { context, basePath, webUiUrl } = handler;
  const urls = new Urls(basePath, context.namespace, webUiUrl);
  const site: ConsoleContext = { ...handler, urls, reader: new WorkflowReader(context) };
  const app = new Hono<Authenticated>();

  app.route("/", linkRoutes(site));
  for (const path of ["/", "/runs/*"]) app.use(path, authenticated(handler.authenticate), permitted("read"));
  app.route("/", gateRoutes(site));
  app.get("/runs", async (c) =>
    pageResponse(urls, await runsPage(site, c.var.identity, c.req.query()), c.var.identity),
  );
  app.route("/", runRoutes(site));
  app.all("*", () => {
    throw new RunError("not_found", "there is nothing at this path");
  });

  app.onError((thrown, c) =>
    c.req.header("accept")?.includes("text/html")
      ? pageResponse(urls, errorPage(failureOf(thrown)), c.var.identity)
      : errorResponse(thrown, c),
  );
  return app;
}
