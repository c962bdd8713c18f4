import type { Payload } from "@temporalio/common";
import {
  decodeArrayFromPayloads,
  decodeExternalStorageReferences,
  externalStorageRetrieveVisitOptions,
  limit,
  visit,
  walkGetWorkflowExecutionHistoryResponse,
} from "@temporalio/common/internal/internal-non-workflow";
import type { temporal } from "@temporalio/proto";
import type { ClientContext } from "../context.js";

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

const READS_AT_ONCE = 8;

export interface WorkflowRef {
  workflowId: string;
  runId: string;
}

/** A workflow's events. `fetchHistory` would leave out the payloads that are in storage, so this fetches those too. */
export async function* eventsOf(
  { temporal, namespace }: ClientContext,
  execution: WorkflowRef,
): AsyncIterable<HistoryEvent> {
  const converter = temporal.options.loadedDataConverter;
  const { externalStorage } = converter;
  const driverOperationLimit = limit(READS_AT_ONCE);
  const retrieval = externalStorageRetrieveVisitOptions({ externalStorage, payloadCache: false, driverOperationLimit });
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await temporal.workflowService.getWorkflowExecutionHistory({ namespace, execution, nextPageToken });
    await decodeExternalStorageReferences(page, walkGetWorkflowExecutionHistoryResponse, converter);
    await visit(page, walkGetWorkflowExecutionHistoryResponse, retrieval);
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

export function decodePayloads(
  { temporal }: ClientContext,
  from?: { payloads?: Payload[] | null } | null,
): Promise<unknown[]> {
  return decodeArrayFromPayloads(temporal.options.loadedDataConverter, from?.payloads);
}
