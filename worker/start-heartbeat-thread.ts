import type { Logger, NativeConnectionOptions } from "@temporalio/worker";
import { HeartbeatThread } from "../activities/heartbeats/heartbeat-thread.js";
import type { ServerOptions } from "../activities/heartbeats/protocol.js";
import { messageOf } from "../contracts/errors.js";
import { followOptions } from "../internals/temporal-connection.js";
import { findServer } from "../storage/server-settings.js";
import type { ServerConnection } from "./connect.js";
import { logLine } from "./telemetry/log-line.js";
import type { LogFormat } from "./telemetry/options.js";

function serverOptions({ address, tls, apiKey, metadata, proxy }: NativeConnectionOptions): ServerOptions {
  const login = proxy?.basicAuth && [proxy.basicAuth.username, proxy.basicAuth.password].map(encodeURIComponent);
  return {
    address,
    tls,
    apiKey,
    metadata,
    proxy: proxy && `http://${login ? `${login.join(":")}@` : ""}${proxy.targetHost}`,
  };
}

/** Starts the thread that stands in while the event loop is blocked, on the worker's server, until `closed` aborts. */
export function startHeartbeatThread(
  { connection, namespace }: ServerConnection,
  { home, logger, logFormat, closed }: { home: string; logger: Logger; logFormat: LogFormat; closed: AbortSignal },
): HeartbeatThread {
  const warn = (why: string): void => logger.warn(`A call that blocks the event loop for 10 s will be lost: ${why}`);
  const line = (level: "WARN" | "ERROR"): string => logLine(logFormat, { level, message: "%s" });
  const lines = { warn: line("WARN"), error: line("ERROR"), json: logFormat === "json" };
  const thread = new HeartbeatThread({ namespace, lines }, (error) => warn(messageOf(error)));
  const connectWith = (options: NativeConnectionOptions): void => thread.connectWith(serverOptions(options));
  const unfollow = followOptions(connection, connectWith);
  closed.addEventListener("abort", () => {
    unfollow?.();
    void thread.close();
  });
  if (unfollow !== undefined) return thread;

  const configured = findServer(home);
  if (configured.address) connectWith(configured);
  else
    warn(
      'the options of `connection` are unknown. Import "perdure/worker" before you connect, pass the options in ' +
        "place of the connection, or set TEMPORAL_ADDRESS.",
    );
  return thread;
}
