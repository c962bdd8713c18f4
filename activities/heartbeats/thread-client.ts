import type { Connection, WorkflowService } from "@temporalio/client";
import { BACKOFF_COEFFICIENT } from "../../contracts/heartbeats.js";
import { BLOCKED } from "../../contracts/operations.js";
import type { AttemptEntry, Entry, Origin, ServerOptions } from "./protocol.js";

const REQUEST_TIMEOUT_MS = 5_000;

/** gRPC's status for an attempt or a workflow that has ended. */
const NOT_FOUND = 5;

const bytesOf = (base64: string): Buffer => Buffer.from(base64, "base64");

/** The heartbeat thread's own connection to the server. It is made at the first block, since it takes 35 MB. */
export class ThreadClient {
  private connection?: Promise<Connection>;

  constructor(
    private readonly options: ServerOptions,
    private readonly namespace: string,
  ) {}

  /** Starts to load the client, ahead of the first request. */
  prepare(): void {
    this.connect().catch(() => undefined);
  }

  /** Sends a heartbeat or a renewal. Returns false if the attempt or the limiter has ended. */
  keepAlive(entry: Entry): Promise<boolean> {
    const { namespace } = this;
    if ("workflowId" in entry) {
      const { workflowId, signalName } = entry;
      return this.request((service) =>
        service.signalWorkflowExecution({ namespace, workflowExecution: { workflowId }, signalName }),
      );
    }
    const payloads = entry.details?.map(({ metadata, data }) => ({
      metadata: Object.fromEntries(Object.entries(metadata).map(([name, value]) => [name, bytesOf(value)])),
      data: bytesOf(data),
    }));
    const details = payloads && { payloads };
    return this.request((service) =>
      service.recordActivityTaskHeartbeat({ namespace, taskToken: bytesOf(entry.taskToken), details }),
    );
  }

  /**
   * Sends heartbeats for the activities that a workflow has scheduled beside the blocking call, and that Temporal's core
   * has taken but could not pass to the main thread. Their tokens are unknown, so it asks the server for their ids.
   * One that must confirm is left to time out, which does it no harm, whereas an empty heartbeat
   * could erase its confirmation.
   */
  keepSiblingsAlive({ workflowId, identity }: Origin): Promise<boolean> {
    const { namespace } = this;
    return this.request(async (service) => {
      const { pendingActivities } = await service.describeWorkflowExecution({ namespace, execution: { workflowId } });
      const siblings = pendingActivities.filter(
        ({ lastWorkerIdentity, activityOptions }) =>
          lastWorkerIdentity === identity &&
          activityOptions?.retryPolicy?.backoffCoefficient === BACKOFF_COEFFICIENT.byDefault,
      );
      await Promise.allSettled(
        siblings.map(({ activityId }) =>
          service.recordActivityTaskHeartbeatById({ namespace, workflowId, activityId, identity }),
        ),
      );
    });
  }

  /** The failure has no payload, which only the main thread could encrypt. Its message holds none of the run's data. */
  fail({ taskToken }: AttemptEntry, message: string): Promise<boolean> {
    const failure = { message, applicationFailureInfo: { type: BLOCKED, nonRetryable: true } };
    return this.request((service) =>
      service.respondActivityTaskFailed({ namespace: this.namespace, taskToken: bytesOf(taskToken), failure }),
    );
  }

  close(): void {
    this.connection?.then((connection) => connection.close()).catch(() => undefined);
  }

  private connect(): Promise<Connection> {
    const { proxy = "", ...options } = this.options;
    this.connection ??= import("@temporalio/client").then(({ Connection }) => {
      // This is how gRPC is told of a proxy. The thread has an environment of its own.
      process.env.grpc_proxy = proxy;
      return Connection.lazy(options);
    });
    return this.connection;
  }

  private async request(send: (service: WorkflowService) => Promise<unknown>): Promise<boolean> {
    const connection = await this.connect();
    try {
      await connection.withDeadline(Date.now() + REQUEST_TIMEOUT_MS, () => send(connection.workflowService));
      return true;
    } catch (error) {
      if ((error as { code?: unknown }).code === NOT_FOUND) return false;
      throw error;
    }
  }
}
