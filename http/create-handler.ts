import { Hono } from "hono";
import { RunError } from "../contracts/errors.js";
import { apiRoutes } from "./api/api.js";
import { codecRoutes } from "./codec/codec.js";
import { consoleRoutes } from "./console/console.js";
import { errorResponse } from "./errors.js";
import { limitBody } from "./middleware/limit-body.js";
import { sameOrigin } from "./middleware/same-origin.js";
import { type HandlerOptions, readHandlerOptions } from "./options.js";

export type Handler = (request: Request) => Promise<Response>;

/**
 * Makes a handler that serves a client's runs over HTTP, to the callers whom `authenticate` knows. It takes a standard
 * `Request`, so it can be mounted in Next.js, Hono or Express.
 */
export function createHandler(options: HandlerOptions): Handler {
  const handler = readHandlerOptions(options);
  const app = new Hono({ strict: false }).basePath(handler.basePath);

  // This comes first, since it has rules of its own for origins and sizes.
  app.route("/codec", codecRoutes(handler));
  app.use(sameOrigin(), limitBody(handler.maxBodyBytes));
  app.route("/api", apiRoutes(handler));
  app.route("/", consoleRoutes(handler));

  app.onError(errorResponse);
  app.notFound((c) => {
    const hint = c.req.path.startsWith(handler.basePath) ? "" : `. The handler's basePath is "${handler.basePath}".`;
    return errorResponse(new RunError("not_found", `there is nothing at this path${hint}`), c);
  });
  return async (request) => app.fetch(request);
}
