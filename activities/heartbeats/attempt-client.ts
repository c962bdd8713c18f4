import { status as grpcStatus } from "@grpc/grpc-js";
import { CancelledFailure, type Context } from "@temporalio/activity";
import { isGrpcServiceError } from "@temporalio/client";
import type { ActivitySerializationContext, Payload } from "@temporalio/common";
import type { HeartbeatDetails } from "../../contracts/heartbeats.js";

/** What the server says of an attempt. One that an operator has paused or reset counts as ended. */
export type Standing = "live" | "cancelled" | "ended";

export type Outcome = { result: unknown } | { failure: Error };

/**
 * Speaks to the server about one attempt, by its task token. Temporal's core does the same, but never says whether or
 * when a heartbeat has arrived, and says nothing more of an attempt that it has given up.
 */
export class AttemptClient {
  constructor(private readonly context: Context) {}

  async encode(details: HeartbeatDetails): Promise<Payload[]> {
    const { payloadConverter, payloadCodecs } = this.context.client.options.loadedDataConverter;
    const { serializationContext } = this;
    let payloads = [payloadConverter.toPayload(details, serializationContext)];
    for (const codec of payloadCodecs) payloads = await codec.encode(payloads, serializationContext);
    return payloads;
  }

  /** Throws if the server has not answered within `timeoutMs`. */
  async heartbeat(payloads: Payload[], timeoutMs: number): Promise<Standing> {
    const { client, info } = this.context;
    const { namespace, identity } = client.options;
    const request = { namespace, identity, taskToken: info.taskToken, details: { payloads } };
    try {
      const reply = await client.withDeadline(Date.now() + timeoutMs, () =>
        client.workflowService.recordActivityTaskHeartbeat(request),
      );
      if (reply.cancelRequested) return "cancelled";
      return reply.activityPaused || reply.activityReset ? "ended" : "live";
    } catch (error) {
      if (isGrpcServiceError(error) && error.code === grpcStatus.NOT_FOUND) return "ended";
      throw error;
    }
  }

  /** Records how the attempt ended, through the worker's codecs and its storage. */
  complete(outcome: Outcome): Promise<void> {
    const { activity } = this.context.client;
    const { taskToken } = this.context.info;
    const options = { serializationContext: this.serializationContext };
    if ("result" in outcome) return activity.complete(taskToken, outcome.result, options);
    if (outcome.failure instanceof CancelledFailure) return activity.reportCancellation(taskToken, undefined, options);
    return activity.fail(taskToken, outcome.failure, options);
  }

  private get serializationContext(): ActivitySerializationContext {
    const { namespace, activityId, workflowExecution } = this.context.info;
    return { type: "activity", namespace, activityId, workflowId: workflowExecution?.workflowId, isLocal: false };
  }
}
