import type { MiddlewareHandler } from "hono";
import { RunError } from "../../contracts/errors.js";
import { type Authenticate, checkIdentity, type Identity, type Permission, requirePermission } from "../identity.js";

/** The Hono environment of a route that comes after {@link authenticated}. */
export interface Authenticated {
  Variables: { identity: Identity };
}

/** Sets `c.var.identity`, or throws `unauthenticated`. */
export function authenticated(authenticate: Authenticate): MiddlewareHandler<Authenticated> {
  return async (c, next) => {
    const identity = await authenticate(c.req.raw);
    if (!identity) throw new RunError("unauthenticated", "the request has no identity: sign in, or send a valid token");
    checkIdentity("the identity that authenticate returned", identity);
    c.set("identity", identity);
    await next();
  };
}

/** Throws `forbidden` unless the caller has the permission. */
export function permitted(permission: Permission): MiddlewareHandler<Authenticated> {
  return (c, next) => {
    requirePermission(c.var.identity, permission);
    return next();
  };
}
