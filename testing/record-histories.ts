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
  // By workflow id: Temporal's run ids of the executions to record. `undefined` stands for the latest, which comes first.
  const pending = new Map([[runId, new Set<string | undefined>([undefined])]]);
  for (const [workflowId, executions] of pending) {
    let age = 0;
    for (const execution of executions) {
      const events = (await client.getHandle(workflowId, execution).fetchHistory()).events ?? [];
      const started = events[0]?.workflowExecutionStartedEventAttributes;
      if (execution === undefined) executions.delete(started?.originalExecutionRunId ?? undefined);
      if (started?.continuedExecutionRunId) executions.add(started.continuedExecutionRunId);
      for (const event of events) {
        const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution;
        // An upgrade starts a child again under the same id.
        if (child?.workflowId)
          pending.set(
            child.workflowId,
            (pending.get(child.workflowId) ?? new Set<string | undefined>([undefined])).add(child.runId as string),
          );
      }
      const file = join(folder, historyFileName(workflowId, age++));
      await mkdir(folder, { recursive: true });
      await writeFile(file, `${historyToJSON({ events })}\n`);
      files.push(file);
    }
  }

  const copy = openStorage({ home: folder, storage: { dir: join(folder, RECORDED_STORAGE) } });
  for await (const { key } of storage.list(`${PAYLOADS_AREA}/`)) {
    const bytes = await storage.get(key);
    if (bytes !== undefined) await copy.put(key, bytes);
  }
  return files;
}
