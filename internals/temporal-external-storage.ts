// Relies on: the functions with which @temporalio/client moves the payloads of its requests to external storage, and
// those of its responses back.
//
// A codec server does the same for the Web UI and the `temporal` CLI. No public function does it for a bare payload, so
// each is wrapped as a query's argument or its result.
import type { Client } from "@temporalio/client";
import type { Payload } from "@temporalio/common";
import {
  decodeExternalStorageReferences,
  externalStorageRetrieveVisitOptions,
  externalStorageStoreVisitOptions,
  hasReferenceMarker,
  isReferencePayload,
  limit,
  visit,
  walkQueryWorkflowRequest,
  walkQueryWorkflowResponse,
} from "@temporalio/common/internal/internal-non-workflow";

const uncached = () => ({ payloadCache: false as const, driverOperationLimit: limit(1) });

/** Whether the payload stands for one that is in external storage. */
export const isStorageReference = (payload: Payload): boolean =>
  isReferencePayload(payload) || hasReferenceMarker(payload);

/** Returns the payload that a reference stands for, still encoded. Any other payload is returned as it is. */
export async function retrievePayload({ options }: Client, payload: Payload): Promise<Payload> {
  const { loadedDataConverter: converter } = options;
  const response = { queryResult: { payloads: [payload] } };
  const retrieval = externalStorageRetrieveVisitOptions({ externalStorage: converter.externalStorage, ...uncached() });
  await decodeExternalStorageReferences(response, walkQueryWorkflowResponse, converter);
  await visit(response, walkQueryWorkflowResponse, retrieval);
  return response.queryResult.payloads[0] as Payload;
}

/** Stores an encoded payload if it belongs in external storage, and returns what goes to Temporal in its place. */
export async function storePayload({ options }: Client, payload: Payload): Promise<Payload> {
  const {
    namespace,
    loadedDataConverter: { externalStorage },
  } = options;
  if (externalStorage === undefined) return payload;
  const request = { query: { queryArgs: { payloads: [payload] } } };
  const storing = externalStorageStoreVisitOptions({ externalStorage, namespace, ...uncached() });
  await visit(request, walkQueryWorkflowRequest, storing);
  return request.query.queryArgs.payloads[0] as Payload;
}
