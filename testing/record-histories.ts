import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ConnectionLike } from "@temporalio/client";

import { historyToJSON } from "@temporalio/common/proto-utils";
import type { temporal } from "@temporalio/proto";
import { digest } from "../contracts/text.js";
import { openStorage, type Storage } from "../storage/index.js";
import { PAYLOADS_AREA } from "../storage/payload-driver.js";

type Event = temporal.api.history.v1.IHistoryEvent;

interface Source {
  connection: ConnectionLike;
  namespace: string;
  storage: Storage;
}

/** Beside the histories: the payloads that were too large to be in them. */
export const RECORDED_STORAGE = "storage";

export async function recordHistories(source: Source, runId: string, folder: string): Promise<string[]> {
  const files: string[] = [];
  const pending = new Set([runId]);
  for (const workflowId of pending) {
    // The latest execution comes first, and each names the one that it continued.
    let execution: string | undefined;
    let age = 0;
    do {
      const events = await fetchEvents(source, workflowId, execution);
      for (const event of events) {
        const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
        if (child) pending.add(child);
      }
      const file = join(folder, fileName(workflowId, age++));
      await mkdir(folder, { recursive: true });
      await writeFile(file, `${historyToJSON({ events })}\n`);
      files.push(file);
      execution = events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? undefined;
    } while (execution);
  }

  const copy = openStorage({ home: folder, storage: { dir: join(folder, RECORDED_STORAGE) } });
  for await (const { key } of source.storage.list(`${PAYLOADS_AREA}/`)) {
    const bytes = await source.storage.get(key);
    if (bytes !== undefined) await copy.put(key, bytes);
  }
  return files;
}

/** An id is a user's text, so the digest tells apart those that are written alike here. */
function fileName(workflowId: string, age: number): string {
  return `${workflowId.replace(/[^\w-]+/g, "_").slice(0, 80)}-${digest(`${age} ${workflowId}`).slice(0, 8)}.json`;
}

async function fetchEvents({ connection, namespace }: Source, workflowId: string, runId?: string): Promise<Event[]> {
  const events: Event[] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace, execution: { workflowId, runId }, nextPageToken };
    const page = await connection.workflowService.getWorkflowExecutionHistory(request);
    events.push(...(page.history?.events ?? []));
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return events;
}
