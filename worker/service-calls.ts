import { status as grpcStatus } from "@grpc/grpc-js";
import { isGrpcServiceError } from "@temporalio/client";

/** Whether a call to Temporal's server failed with one of these gRPC statuses. */
export function hasStatus(error: unknown, ...names: (keyof typeof grpcStatus)[]): boolean {
  return isGrpcServiceError(error) && names.some((name) => error.code === grpcStatus[name]);
}

/** Returns the call's result, or `undefined` if the server answers NOT_FOUND. */
export function ifFound<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error) => (hasStatus(error, "NOT_FOUND") ? undefined : Promise.reject(error)));
}

/** Yields each page of a list. It ends early if `fetch` returns `undefined`. */
export async function* pages<Page extends { nextPageToken?: Uint8Array | null }>(
  fetch: (nextPageToken?: Uint8Array) => Promise<Page | undefined>,
): AsyncIterable<Page> {
  for (let page = await fetch(); page !== undefined; page = await fetch(page.nextPageToken)) {
    yield page;
    if (!page.nextPageToken?.length) return;
  }
}
