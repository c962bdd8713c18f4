import { status as grpcStatus } from "@grpc/grpc-js";
import { isGrpcServiceError, NamespaceNotFoundError, WorkflowNotFoundError } from "@temporalio/client";
import { RunError } from "../contracts/errors.js";

/** The server's own answer, which the SDK wraps in errors that say only which call failed. */
export function grpcCause(error: unknown): { code: number; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error ? grpcCause(error.cause) : undefined;
}

/** For a promise's `catch`: returns `undefined` if the server has no such workflow or schedule, and else rethrows. */
export function ignoreNotFound(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError || grpcCause(error)?.code === grpcStatus.NOT_FOUND) return undefined;
  throw error;
}

/** Turns a failed call into an error that names the server and the cause. Any other error stays as it is. */
export function explain(error: unknown, { address, namespace }: { address: string; namespace: string }): unknown {
  if (error instanceof NamespaceNotFoundError) {
    return new RunError("unknown_namespace", `Temporal at ${address} has no namespace ${JSON.stringify(namespace)}`);
  }
  const cause = grpcCause(error);
  switch (cause?.code) {
    case undefined:
      return error;
    case grpcStatus.UNAVAILABLE:
    case grpcStatus.DEADLINE_EXCEEDED:
      return new RunError(
        "server_unreachable",
        `no Temporal server answers at ${address} (${/\bE[A-Z]{5,}\b/.exec(cause.details)?.[0] ?? cause.details}). ` +
          "Check TEMPORAL_ADDRESS, or start the embedded server with `perdure dev`.",
      );
    case grpcStatus.UNAUTHENTICATED:
    case grpcStatus.PERMISSION_DENIED:
      return new RunError(
        "server_refused",
        `Temporal at ${address} denied access (${cause.details}). Check TEMPORAL_API_KEY and TEMPORAL_NAMESPACE.`,
      );
    default:
      return new RunError("server_refused", `Temporal at ${address} refused the request: ${cause?.details}`);
  }
}
