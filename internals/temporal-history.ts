// Relies on: the functions with which @temporalio/client decodes its own responses, and the markers that Temporal's core
// records for a local activity and for a patch.
//
// A retry reads the first run's calls from its histories. The public `fetchHistory` leaves payloads undecoded, and leaves
// large ones in external storage. No public function fetches those, or reads a local activity's marker.
import type { Client } from "@temporalio/client";
import type { Payload } from "@temporalio/common";
import {
  decodeArrayFromPayloads,
  decodeExternalStorageReferences,
  decodeOptionalFailureToOptionalError,
  externalStorageRetrieveVisitOptions,
  limit,
  visit,
  walkGetWorkflowExecutionHistoryResponse,
} from "@temporalio/common/internal/internal-non-workflow";
import type { temporal } from "@temporalio/proto";

export type Payloads = { payloads?: Payload[] | null } | null | undefined;

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

const READS_AT_ONCE = 8;

export interface WorkflowRef {
  workflowId: string;
  runId: string;
}

/** Puts back into these events the payloads that were in storage. */
export async function retrievePayloads(temporal: Client, events: HistoryEvent[]): Promise<void> {
  const { loadedDataConverter: converter } = temporal.options;
  const { externalStorage } = converter;
  const driverOperationLimit = limit(READS_AT_ONCE);
  const retrieval = externalStorageRetrieveVisitOptions({ externalStorage, payloadCache: false, driverOperationLimit });
  const page = { history: { events } };
  await decodeExternalStorageReferences(page, walkGetWorkflowExecutionHistoryResponse, converter);
  await visit(page, walkGetWorkflowExecutionHistoryResponse, retrieval);
}

/** Yields a workflow's events, with the payloads that were in storage put back. */
export async function* eventsOf(temporal: Client, execution: WorkflowRef): AsyncIterable<HistoryEvent> {
  const { namespace } = temporal.options;
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await temporal.workflowService.getWorkflowExecutionHistory({ namespace, execution, nextPageToken });
    const events = page.history?.events ?? [];
    await retrievePayloads(temporal, events);
    yield* events;
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

export const decodePayloads = (temporal: Client, from: Payloads): Promise<unknown[]> =>
  decodeArrayFromPayloads(temporal.options.loadedDataConverter, from?.payloads);

/** Returns the message of a failure in history, which codecs may have encoded. */
export async function failureMessage(
  temporal: Client,
  failure: temporal.api.failure.v1.IFailure | null | undefined,
): Promise<string | undefined> {
  return (await decodeOptionalFailureToOptionalError(temporal.options.loadedDataConverter, failure))?.message;
}

/** Returns the first detail of a failure in history. */
export async function failureDetail(
  temporal: Client,
  failure: temporal.api.failure.v1.IFailure | null | undefined,
): Promise<unknown> {
  return (await decodePayloads(temporal, failure?.applicationFailureInfo?.details))[0];
}

/** Returns the local activity that an event records, if it records one. Its `input` is there only if that was asked for. */
export function localActivityIn(event: HistoryEvent): { type: string; input: Payloads; result: Payloads } | undefined {
  const marker = event.markerRecordedEventAttributes;
  if (marker?.markerName !== "core_local_activity") return undefined;
  const { data, input, result } = marker.details ?? {};
  // Temporal's core writes `data` itself, so no codec has touched it.
  const { activity_type: type } = JSON.parse(Buffer.from(data?.payloads?.[0]?.data ?? []).toString() || "{}");
  return { type, input, result };
}

/** Returns the id of the patch that an event records, if it records one. No codec has touched it either. */
export function patchIn({ markerRecordedEventAttributes: marker }: HistoryEvent): string | undefined {
  const data = marker?.markerName === "core_patch" ? marker.details?.["patch-data"]?.payloads?.[0]?.data : undefined;
  return data ? JSON.parse(Buffer.from(data).toString()).id : undefined;
}
