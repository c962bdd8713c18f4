import { internalWire } from "../../contracts/wire.js";
import type { ClientContext } from "../context.js";
import { findRoots, readMemo } from "../find-roots.js";
import type { RunSummary } from "../list.js";
import type { RetryRequest } from "./earlier-retries.js";

/** Returns those of `runs` that have no retry in Temporal's index. It reads the index once for them all. */
export async function notRetried(context: ClientContext, runs: RunSummary[], workflow?: string): Promise<RunSummary[]> {
  const [earliest] = runs.map(({ started_at }) => started_at).sort();
  if (earliest === undefined) return [];
  // By id, when its latest retry started. One from before a run belongs to an earlier run with that id.
  const retriedAt = new Map<string, string>();
  let cursor: string | undefined;
  do {
    const page = await findRoots(context, { workflow, where: [`StartTime >= '${earliest}'`], pageSize: 1000, cursor });
    for (const root of page.roots) {
      const of = (await readMemo<RetryRequest>(context, root, internalWire.retryMemo))?.of;
      if (of !== undefined && root.startedAt > (retriedAt.get(of) ?? "")) retriedAt.set(of, root.startedAt);
    }
    cursor = page.cursor;
  } while (cursor !== undefined);
  return runs.filter(({ run_id, started_at }) => (retriedAt.get(run_id) ?? "") < started_at);
}
