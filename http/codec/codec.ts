import type { Payload } from "@temporalio/common";
import { type Context, Hono, type MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import { inGroups } from "../../client/in-groups.js";
import { RunError } from "../../contracts/errors.js";
import { isStorageReference } from "../../internals/temporal-external-storage.js";
import { isConfined } from "../identity.js";
import { type Authenticated, authenticated, permitted } from "../middleware/authenticate.js";
import { limitBody } from "../middleware/limit-body.js";
import { sameOrigin } from "../middleware/same-origin.js";
import type { HandlerContext } from "../options.js";
import { check, readBody } from "../read-request.js";
import { type PayloadJson, payloadFromJson, payloadsBody, payloadToJson } from "./payload-json.js";
import { decodePayload, encodePayload } from "./transcode.js";

/** Temporal's largest message, of 4 MiB, fits in this as base64. */
const BODY_BYTES = 8 * 1024 * 1024;

/** A payload does not say whose run it is from, so whoever may decode one may decode all. */
const unconfined: MiddlewareHandler<Authenticated> = (c, next) => {
  if (!isConfined(c.var.identity)) return next();
  throw new RunError(
    "forbidden",
    "the codec server reads every tenant's data, so it refuses an identity that has tags",
  );
};

/** One Web UI serves many namespaces, whose workers could not read what this one's keys have encrypted. */
const forNamespace =
  (namespace: string): MiddlewareHandler =>
  (c, next) => {
    const asked = c.req.header("x-namespace") || namespace;
    if (asked === namespace) return next();
    const [own, other] = [namespace, asked].map((name) => JSON.stringify(name));
    throw new RunError("not_found", `this codec server is for the namespace ${own}, not ${other}`);
  };

async function readPayloads(c: Context): Promise<Payload[]> {
  const { payloads } = check("body", payloadsBody, await readBody(c));
  return (payloads as PayloadJson[]).map(payloadFromJson);
}

const reply = async (c: Context, payloads: Payload[], change: (each: Payload) => Promise<Payload>): Promise<Response> =>
  c.json({ payloads: (await inGroups(payloads, change)).map(payloadToJson) }, 200, { "cache-control": "no-store" });

/**
 * A codec server, by Temporal's protocol. The Web UI and the `temporal` CLI have neither Perdure's keys nor its storage,
 * so they send it the payloads that they show or write. The Web UI does so from the browser, which makes these the only
 * routes that a page of another origin may call.
 */
export function codecRoutes(handler: HandlerContext): Hono<Authenticated> {
  const { context, authenticate, webUiUrl, maxBodyBytes = 0 } = handler;
  const origins = webUiUrl === undefined ? [] : [new URL(webUiUrl).origin];
  const decode = (payload: Payload): Promise<Payload> => decodePayload(context, payload);

  return new Hono<Authenticated>()
    .use(
      sameOrigin(origins),
      cors({ origin: origins, credentials: true, allowMethods: ["POST"], maxAge: 600 }),
      authenticated(authenticate),
      permitted("decode"),
      unconfined,
      forNamespace(context.namespace),
      limitBody(Math.max(maxBodyBytes, BODY_BYTES)),
    )
    .post("/encode", async (c) => reply(c, await readPayloads(c), (payload) => encodePayload(context, payload)))
    .post("/decode", async (c) => {
      // With this, the Web UI shows a history without loading its large payloads, and downloads each on demand.
      const keepsReferences = c.req.query("preserveStorageRefs")?.toLowerCase() === "true";
      return reply(c, await readPayloads(c), async (payload) =>
        keepsReferences && isStorageReference(payload) ? payload : decode(payload),
      );
    })
    .post("/download", async (c) => {
      const payloads = await readPayloads(c);
      const index = payloads.findIndex((payload) => !isStorageReference(payload));
      if (index === -1) return reply(c, payloads, decode);
      throw new RunError("input_invalid", `body.payloads[${index}] is not a reference to storage. Send it to /decode.`);
    });
}
