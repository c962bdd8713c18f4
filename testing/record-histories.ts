import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type ConnectionLike, WorkflowClient } from "@temporalio/client";

import { historyToJSON } from "@temporalio/common/proto-utils";
import { historyFileName, RECORDED_STORAGE } from "../client/history-files.js";
import { openStorage, type Storage } from "../storage/index.js";
import { PAYLOADS_AREA } from "../storage/payload-driver.js";

interface Source {
  connection: ConnectionLike;
  namespace: string;
  storage: Storage;
}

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
      const file = join(folder, historyFileName(workflowId, age++));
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
