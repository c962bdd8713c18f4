import type { Client } from "@temporalio/client";
import type { HistoryEvent } from "../../internals/temporal-history.js";
import type { Storage } from "../../storage/storage.js";
import type { ClientContext } from "../context.js";
import { ignoreNotFound } from "../grpc-errors.js";

/** Where a backtest finds past runs: on a server, or in a folder. */
export interface HistorySource {
  /** Decodes the payloads. */
  temporal: Client;
  storage: Storage;
  /** Returns a history as it is kept, if it is. Without `runId`, that is the latest with the workflow's id. */
  read(workflowId: string, runId?: string): Promise<HistoryEvent[] | undefined>;
}

export function serverHistories({ temporal, storage, namespace, call }: ClientContext): HistorySource {
  async function read(workflowId: string, runId?: string): Promise<HistoryEvent[]> {
    const events: HistoryEvent[] = [];
    const request = { namespace, execution: { workflowId, runId } };
    let nextPageToken: Uint8Array | undefined;
    do {
      const page = await temporal.workflowService.getWorkflowExecutionHistory({ ...request, nextPageToken });
      events.push(...(page.history?.events ?? []));
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
    return events;
  }
  return { temporal, storage, read: (...ids) => call(() => read(...ids).catch(ignoreNotFound)) };
}
