// Histories as files, in Temporal's own JSON. A test server's `record` and `perdure backtest --save` write them, and
// `checkReplay` and `backtest` read them.
import { statSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { historyFromJSON } from "@temporalio/common/proto-utils";
import { messageOf, RunError } from "../contracts/errors.js";
import { digest } from "../contracts/text.js";
import type { HistoryEvent } from "../internals/temporal-history.js";

/** The folder, beside the histories, for what they refer to in storage. */
export const RECORDED_STORAGE = "storage";

/** Two ids may give the same name once unsafe characters are replaced, so a digest keeps their files apart. */
export function historyFileName(workflowId: string, which: number | string): string {
  return `${workflowId.replace(/[^\w-]+/g, "_").slice(0, 80)}-${digest(`${which} ${workflowId}`).slice(0, 8)}.json`;
}

/** Finding none is an error, since a check of nothing would always pass. */
export async function findHistoryFiles(path: string): Promise<string[]> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isFile()) return [path];
  const names = stats === undefined ? [] : await readdir(path);
  // An archive that macOS has made holds a hidden companion of each file.
  const files = names.filter((name) => /^[^.].*\.json$/.test(name)).sort();
  if (files.length > 0) return files.map((name) => join(path, name));
  const remedy = "Write some there with a test server's `record`, or with `perdure backtest --save`.";
  throw new RunError("input_invalid", `no history found in ${path}. ${remedy}`);
}

export async function readHistoryFile(file: string): Promise<{ workflowId: string; events: HistoryEvent[] }> {
  try {
    const { events } = historyFromJSON(JSON.parse((await readFile(file, "utf8")).replace(/^\uFEFF/, "")));
    // Children's ids are derived from it, so a replay under another id would not match.
    const workflowId = events?.[0]?.workflowExecutionStartedEventAttributes?.workflowId;
    if (!workflowId) throw new Error("it does not begin with the start of a workflow");
    return { workflowId, events };
  } catch (cause) {
    throw new Error(`${file} is not a history in Temporal's JSON: ${messageOf(cause)}`, { cause });
  }
}
