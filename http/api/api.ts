import { Hono } from "hono";
import { z } from "zod";
import { RunError } from "../../contracts/errors.js";
import { type Authenticated, authenticated, permitted } from "../middleware/authenticate.js";
import type { HandlerContext } from "../options.js";
import { openApiDocument } from "./openapi.js";
import { readRoutes } from "./read-routes.js";
import { type Route, route, serveRoute } from "./route.js";
import { writeRoutes } from "./write-routes.js";

const routes: Route[] = [
  ...readRoutes,
  ...writeRoutes,
  route({
    operationId: "getOpenApi",
    method: "get",
    path: "/openapi.json",
    summary: "Describes this API",
    permission: "read",
    input: z.strictObject({}),
    replies: { 200: { description: "This document", schema: z.looseObject({ openapi: z.string() }) } },
    serve: ({ handler }) => Response.json(openApiDocument(handler, routes)),
  }),
];

/** The routes under `/api`. */
export function apiRoutes(handler: HandlerContext): Hono<Authenticated> {
  const api = new Hono<Authenticated>();
  api.use(async (c, next) => {
    await next();
    // An answer is for one caller at one moment, and holds users' text.
    if (!c.res.headers.has("cache-control")) c.res.headers.set("cache-control", "no-store");
    c.res.headers.set("x-content-type-options", "nosniff");
  });
  api.use(authenticated(handler.authenticate));
  for (const each of routes)
    api.on(each.method, each.path, permitted(each.permission), (c) => serveRoute(handler, each, c));
  for (const path of new Set(routes.map(({ path }) => path))) {
    const allowed = routes.flatMap((each) => (each.path === path ? [each.method.toUpperCase()] : [])).join(", ");
    api.all(path, (c) => {
      c.header("allow", allowed);
      throw new RunError("method_not_allowed", `this path takes ${allowed}, and not ${c.req.method}`);
    });
  }
  api.all("*", () => {
    const listed = `${handler.basePath}/api/openapi.json lists the routes`;
    throw new RunError("not_found", `there is no such route. ${listed}. In a run's id, write "/" as %2F.`);
  });
  return api;
}
