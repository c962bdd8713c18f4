import { setTimeout as sleep } from "node:timers/promises";
import { status as grpcStatus } from "@grpc/grpc-js";
import {
  Connection,
  type ConnectionLike,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
} from "@temporalio/client";

export interface OpenConnection {
  connection: ConnectionLike;
  close(): Promise<void>;
}

/** Temporal's own policy tries an absent server for half a minute, and a busy run only once in seconds. */
const backoff = defaultGrpcRetryOptions({ maxAttempts: 30, initialIntervalMs: () => 40, maxIntervalMs: () => 1000 });
const ATTEMPTS_UNLESS_BUSY = 6;

/** A page of a full history may be larger than gRPC's default of 4 MiB. Temporal's workers allow this much. */
export const LARGE_REPLIES = { "grpc.max_receive_message_length": 128 * 1024 * 1024 };

/** Opens a connection, which dials on first use. */
export function openConnection(options: ConnectionOptions): OpenConnection {
  let closing = false;
  let lastRetryAt = 0;
  const retries = makeGrpcRetryInterceptor({
    retryableDecider: (attempt, status) =>
      !closing &&
      backoff.retryableDecider(attempt, status) &&
      (status.code === grpcStatus.RESOURCE_EXHAUSTED || attempt < ATTEMPTS_UNLESS_BUSY),
    delayFunction(attempt, status): number {
      const delay = backoff.delayFunction(attempt, status);
      lastRetryAt = Math.max(lastRetryAt, Date.now() + delay);
      return delay;
    },
  });
  const connection = Connection.lazy({
    interceptors: [retries],
    ...options,
    // gRPC would otherwise wait up to two minutes before it dials a server that has come back.
    channelArgs: { "grpc.max_reconnect_backoff_ms": 1000, ...LARGE_REPLIES, ...options.channelArgs },
  });
  return {
    connection,
    async close(): Promise<void> {
      closing = true;
      // A retry that fires on a closed channel throws from a timer, where nothing can catch it.
      if (lastRetryAt > 0) await sleep(Math.max(0, lastRetryAt - Date.now()) + 10);
      await connection.close();
    },
  };
}
