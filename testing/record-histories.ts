import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type ConnectionLike, WorkflowClient } from "@temporalio/client";

import { historyToJSON } from "@temporalio/common/proto-utils";
import { digest } from "../contracts/text.js";
import { openStorage, type Storage } from "../storage/index.js";
import { PAYLOADS_AREA } from "../storage/payload-driver.js";

interface Source {
  connection: ConnectionLike;
  namespace: string;
  storage: Storage;
}

/** The folder, beside the histories, for the payloads that were too large to be in them. */
export const RECORDED_STORAGE = "storage";

export async function recordHistories(
  { connection, namespace, storage }: Source,
  runId: string,
  folder: string,
): Promise<string[]> {
  const client = new WorkflowClient({ connection, namespace });
  const files: string[] = [];
  const pending = new Set([runId]);
  for (const workflowId of pending) {
    // The latest execution comes first, and each names the one that it continued.
    let execution: string | undefined;
    let age = 0;
    do {
      const events = (await client.getHandle(workflowId, execution).fetchHistory()).events ?? [];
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
  for await (const { key } of storage.list(`${PAYLOADS_AREA}/`)) {
    const bytes = await storage.get(key);
    if (bytes !== undefined) await copy.put(key, bytes);
  }
  return files;
}

/** Two ids may give the same name once unsafe characters are replaced, so a digest keeps their files apart. */
function fileName(workflowId: string, age: number): string {
  return `${workflowId.replace(/[^\w-]+/g, "_").slice(0, 80)}-${digest(`${age} ${workflowId}`).slice(0, 8)}.json`;
}
