// The handler of `perdure serve` and `perdure dev`. A program sends its token as a bearer token. A browser cannot, so it
// opens any page once with `?token=…`, which is exchanged for a cookie.
import { createHash } from "node:crypto";
import { parse, serialize } from "hono/utils/cookie";
import type { Client } from "../../client/create-client.js";
import type { Identity, ServeConfig } from "../../contracts/identity.js";
import { createHandler, type Handler } from "../../http/create-handler.js";
import { checkIdentity } from "../../http/identity.js";
import { UsageError } from "../exit.js";

const TOKEN = /^[\x21-\x7e]{16,}$/;

/** Tokens are looked up by their hashes, so that the time which that takes says nothing about them. */
const hashOf = (token: string): string => createHash("sha256").update(token).digest("hex");

/** A browser sends a cookie to every port of its host, so two servers on one machine need a name each. */
const cookieName = (request: Request): string => `perdure-token-${new URL(request.url).port}`;

function readTokens(tokens: ServeConfig["tokens"] = []): Map<string, Identity> {
  const identities = new Map<string, Identity>();
  for (const [index, { token: given, ...identity }] of tokens.entries()) {
    const place = `serve.tokens[${index}] in the config`;
    checkIdentity(place, identity);
    // A secret that comes from a file often ends in a line break.
    const token = typeof given === "string" ? given.trim() : "";
    if (!TOKEN.test(token)) {
      const wanted = "at least 16 ASCII characters with no space, such as `openssl rand -hex 32` gives";
      throw new UsageError(`${place} ${token === "" ? "has no token" : "has a weak token"}. It needs ${wanted}.`);
    }
    if (identities.has(hashOf(token))) throw new UsageError(`${place} has the same token as an earlier entry.`);
    identities.set(hashOf(token), identity);
  }
  return identities;
}

function tokenOf(request: Request): string {
  const authorization = request.headers.get("authorization") ?? "";
  const name = cookieName(request);
  return /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? parse(request.headers.get("cookie") ?? "", name)[name] ?? "";
}

/** Sends the browser to the same page without the token, which must not stay in its address bar. */
function signIn(request: Request, token: string): Response {
  const url = new URL(request.url);
  url.searchParams.delete("token");
  const secure = request.headers.get("x-forwarded-proto") === "https";
  const cookie = serialize(cookieName(request), token, { path: "/", httpOnly: true, sameSite: "Lax", secure });
  // A location that begins with two slashes names another host.
  const location = url.pathname.replace(/^\/+/, "/") + url.search;
  return new Response(null, { status: 303, headers: { location, "set-cookie": cookie, "cache-control": "no-store" } });
}

/** Makes a handler that knows its callers by the config's tokens, and then by its `authenticate`. */
export function tokenHandler(client: Client, { tokens, authenticate, ...options }: ServeConfig): Handler {
  const identities = readTokens(tokens);
  const handler = createHandler({
    ...options,
    client,
    authenticate: (request) => identities.get(hashOf(tokenOf(request))) ?? authenticate?.(request),
  });
  return async (request) => {
    const token = request.method === "GET" ? new URL(request.url).searchParams.get("token") : null;
    return token !== null && identities.has(hashOf(token)) ? signIn(request, token) : handler(request);
  };
}
