import { inspect } from "node:util";
import type { MiddlewareHandler } from "hono";
import { RunError } from "../../contracts/errors.js";
import { type Authenticate, checkIdentity, type Identity, type Permission, requirePermission } from "../identity.js";

/** The Hono environment of a route that comes after {@link authenticated}. */
export interface Authenticated {
  Variables: { identity: Identity };
}

/** A session store's error often quotes the token that it was asked about, and errors are logged. */
function withoutCredentials(error: unknown, { headers }: Request): string {
  const values = [...headers].flatMap(([name, value]) =>
    /auth|cookie|key|secret|session|token/.test(name) ? value : [],
  );
  const words = values.flatMap((value) => value.match(/[^\s;,=]{8,}/g) ?? []);
  return words.reduce((text, word) => text.replaceAll(word, "[redacted]"), inspect(error));
}

async function identify(authenticate: Authenticate, request: Request): Promise<Awaited<ReturnType<Authenticate>>> {
  try {
    return await authenticate(request);
  } catch (error) {
    throw RunError.is(error) ? error : new Error(`authenticate threw ${withoutCredentials(error, request)}`);
  }
}

/** Sets `c.var.identity`, or throws `unauthenticated`. */
export function authenticated(authenticate: Authenticate): MiddlewareHandler<Authenticated> {
  return async (c, next) => {
    const identity = await identify(authenticate, c.req.raw);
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
