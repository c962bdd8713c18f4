import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { RunError } from "../../contracts/errors.js";
import type { Handler } from "../../http/create-handler.js";
import { failureOf } from "../../http/errors.js";

export interface HttpServer {
  /** As in `http://127.0.0.1:8240`. */
  origin: string;
  /** Takes no more requests, ends the event streams, and lets other requests finish. */
  close(): Promise<void>;
}

/** Longer than a decision waits for its receipt. */
const DRAIN_MS = 20_000;

const isLoopback = (host: string): boolean => /^(localhost|127(\.\d+){3}|::1|\[::1\])$/.test(host);

/**
 * A site can make its own name resolve to 127.0.0.1, and a browser then takes a local server for that site. So a local
 * server answers only to a loopback name, and to the name at which a proxy is known to serve it.
 */
function refuseForeignHost(request: Request, { PERDURE_URL = "" } = process.env): Response | undefined {
  const { hostname } = new URL(request.url);
  if (isLoopback(hostname) || (URL.canParse(PERDURE_URL) && new URL(PERDURE_URL).hostname === hostname)) return;
  const reason = `this server does not answer to ${JSON.stringify(hostname)}. Behind a proxy, set PERDURE_URL.`;
  const { status, error } = failureOf(new RunError("foreign_host", reason));
  return Response.json({ error }, { status });
}

/** The adapter gives a stand-in, which Node's own `new Request(request)` throws on. */
const nativeRequest = ({ url, method, headers, body, signal }: Request): Request =>
  new Request(url, { method, headers, body, signal, duplex: "half" });

/** Serves a handler. Port 0 is any free one. It throws Node's own error if the address cannot be had. */
export async function listen({ host, port }: { host: string; port: number }, handler: Handler): Promise<HttpServer> {
  const streams = new Set<ServerResponse>();
  const listener = getRequestListener(
    async (request, { outgoing }) => {
      const response = (isLoopback(host) && refuseForeignHost(request)) || (await handler(nativeRequest(request)));
      if (response.headers.get("content-type") === "text/event-stream" && !outgoing.destroyed) {
        streams.add(outgoing as ServerResponse);
        outgoing.once("close", () => streams.delete(outgoing as ServerResponse));
      }
      return response;
    },
    // `perdure dev` shares its process with the user's drivers.
    { overrideGlobalObjects: false },
  );
  const server = createServer(listener);
  await once(server.listen(port, host), "listening");
  return {
    origin: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), "close");
      const began = Date.now();
      const sweep = setInterval(() => {
        for (const stream of streams) stream.destroy();
        if (Date.now() - began < DRAIN_MS) server.closeIdleConnections();
        else server.closeAllConnections();
      }, 20);
      await closed;
      clearInterval(sweep);
    },
  };
}
