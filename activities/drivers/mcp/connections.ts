import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { withoutFetchTimeouts } from "../../../internals/undici-timeouts.js";
import type { ProgramCommand } from "../../programs/child-process.js";
import { headersOf } from "../http/request.js";
import type { DriverSettings } from "../settings.js";
import type { McpDriverOptions } from "./driver.js";
import { ServerProcess } from "./server-process.js";

/** A connection is closed after this long without a call, as happens when a reload has replaced its server. */
const IDLE_MS = 10 * 60_000;

type Endpoint = ProgramCommand | { url: string; headers: [string, string][] };

/** The key is the driver's id and its whole endpoint, so that a reloaded workflow file finds the connection it had. */
const connections = new Map<string, McpConnection>();

/** Declines the optional stream of a server's notifications. Nothing reads it, and it would keep the worker alive. */
async function fetchWithoutNotifications(url: string | URL, init?: RequestInit): Promise<Response> {
  const listens = init?.method === "GET" && !new Headers(init.headers).has("last-event-id");
  return listens ? new Response(null, { status: 405 }) : withoutFetchTimeouts(() => fetch(url, init));
}

export class McpConnection {
  readonly client = new Client({ name: "perdure", version: "1" });
  readonly ready: Promise<void>;
  private readonly transport: Transport;
  private calls = 0;
  private idle?: NodeJS.Timeout;

  constructor(
    private readonly key: string,
    endpoint: Endpoint,
  ) {
    this.transport =
      "url" in endpoint
        ? new StreamableHTTPClientTransport(new URL(endpoint.url), {
            requestInit: { headers: endpoint.headers },
            fetch: fetchWithoutNotifications,
          })
        : new ServerProcess(endpoint);
    this.client.onclose = () => this.retire();
    this.ready = this.client.connect(this.transport);
    this.ready.catch(() => this.retire());
  }

  /** What a server's process has written to stderr. */
  get stderr(): string {
    return this.transport instanceof ServerProcess ? this.transport.stderr.text : "";
  }

  /** Stops using this connection. The next call makes another, and this one closes when its calls have ended. */
  retire(): void {
    if (connections.get(this.key) !== this) return;
    connections.delete(this.key);
    this.closeWhenIdle();
  }

  async use<T>(call: () => Promise<T>): Promise<T> {
    this.calls++;
    clearTimeout(this.idle);
    try {
      return await call();
    } finally {
      this.calls--;
      this.closeWhenIdle();
    }
  }

  private closeWhenIdle(): void {
    if (this.calls > 0) return;
    clearTimeout(this.idle);
    if (connections.get(this.key) === this) this.idle = setTimeout(() => this.retire(), IDLE_MS).unref();
    else this.client.close().catch(() => {});
  }
}

function endpointOf({ id, server }: McpDriverOptions, settings: DriverSettings): Endpoint {
  if ("url" in server) {
    const headers = headersOf(settings.secret("server.headers", server.headers), `the driver "${id}"`);
    return { url: settings.url("server.url", server.url).href, headers: [...headers] };
  }
  const env = settings.environment("server.env", server.env);
  const cwd = server.cwd && settings.plain("server.cwd", server.cwd);
  settings.checkFolder(cwd);
  const args = (server.args ?? []).map((argument, index) => settings.plain(`server.args[${index}]`, argument));
  return { program: settings.program("server.command", server.command, env), args, cwd, env };
}

/** Returns this process's one connection for the driver, and makes a new one if the last has ended. */
export function connectionFor(options: McpDriverOptions, settings: DriverSettings): McpConnection {
  const endpoint = endpointOf(options, settings);
  const key = JSON.stringify([options.id, endpoint]);
  const connection = connections.get(key) ?? new McpConnection(key, endpoint);
  connections.set(key, connection);
  return connection;
}
