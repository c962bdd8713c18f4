import type { HonoRequest, MiddlewareHandler } from "hono";
import { RunError } from "../../contracts/errors.js";

/** A person has followed a link, as from a mail. The page that had the link cannot read the answer. */
const opensPage = (request: HonoRequest): boolean =>
  request.method === "GET" && request.header("sec-fetch-dest") === "document";

function isFromElsewhere(request: HonoRequest): boolean {
  // This header is right even behind a proxy that changes the host, but browsers send it only over HTTPS and loopback.
  const site = request.header("sec-fetch-site");
  if (site !== undefined) return site !== "same-origin" && site !== "none" && !opensPage(request);
  const origin = request.header("origin");
  const host = request.header("host") ?? new URL(request.url).host;
  return origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === host);
}

/**
 * Refuses what a browser sends for a page of another origin, since that carries the person's cookies. Hono's own `csrf`
 * lets reads through, and refuses a client that is no browser.
 */
export function sameOrigin(allowed: readonly string[] = []): MiddlewareHandler {
  return (c, next) => {
    if (isFromElsewhere(c.req) && !allowed.includes(c.req.header("origin") ?? "")) {
      throw new RunError("cross_origin", "the request comes from a page of another origin");
    }
    return next();
  };
}
