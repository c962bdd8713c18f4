import { once } from "node:events";
import { createServer } from "node:http";
import type { NativeConnection, Worker as TemporalWorker } from "@temporalio/worker";
import { messageOf, ProjectError } from "../../contracts/errors.js";
import type { Listener } from "./options.js";

const PROBE_TIMEOUT_MS = 900;

export interface Health {
  /** Until this is set, `/readyz` answers "starting". */
  worker?: TemporalWorker;
  close(): Promise<void>;
}

/** Serves `/livez` and `/readyz`. Only `/readyz` fails while Temporal is down, since a restart would not help. */
export async function serveHealth({ host, port, address }: Listener, connection: NativeConnection): Promise<Health> {
  async function readiness(): Promise<string> {
    const state = health.worker?.getState() ?? "INITIALIZED";
    if (state !== "RUNNING") return state === "INITIALIZED" ? "starting" : "draining";
    const probe = connection.withDeadline(Date.now() + PROBE_TIMEOUT_MS, () =>
      connection.workflowService.getSystemInfo({}),
    );
    return probe.then(
      () => "ok",
      () => "server_unreachable",
    );
  }

  const server = createServer(async ({ url = "" }, response) => {
    const [path] = url.split("?");
    const status = path === "/livez" ? "ok" : path === "/readyz" ? await readiness() : undefined;
    response.writeHead(status === undefined ? 404 : status === "ok" ? 200 : 503, {
      "content-type": "application/json",
    });
    response.end(`${JSON.stringify(status === undefined ? { paths: ["/livez", "/readyz"] } : { status })}\n`);
  });
  const health: Health = {
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new ProjectError(`cannot serve health checks at ${address}: ${messageOf(error)}`);
  });
  return health;
}
