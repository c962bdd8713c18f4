import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ClientContext } from "../context.js";
import { describeSchedule, summarize } from "./describe.js";

/** The overlap policy may skip or queue the run. `open` then lists the schedule's runs that are still open. */
export type Triggered = { outcome: "started"; runId: string } | { outcome: "skipped" | "queued"; open: string[] };

const TRIGGER_TIMEOUT_MS = 15_000;

/** Temporal does not reply to a trigger, so what became of it is read from how the schedule changes. */
export async function triggerSchedule(context: ClientContext, id: string): Promise<Triggered> {
  const { temporal, namespace, closed } = context;
  const before = await describeSchedule(context, id);
  // A run's id holds the time to the second, so a second run within that second would take the id of the first.
  const lastDue = Number(before.info?.recentActions?.at(-1)?.scheduleTime?.seconds ?? 0) * 1000;
  await sleep(Math.min(Math.max(lastDue + 1000 - Date.now(), 0), 1000), undefined, { signal: closed });
  await temporal.workflowService.patchSchedule({
    namespace,
    scheduleId: id,
    identity: temporal.options.identity,
    requestId: randomUUID(),
    // The SDK's own `trigger` would override the schedule's overlap policy.
    patch: { triggerImmediately: {} },
  });

  const deadline = Date.now() + TRIGGER_TIMEOUT_MS;
  for (let pauseMs = 25; ; pauseMs = Math.min(pauseMs * 2, 500)) {
    const now = await describeSchedule(context, id);
    const grew = (count: "actionCount" | "overlapSkipped" | "bufferSize"): boolean =>
      Number(now.info?.[count] ?? 0) > Number(before.info?.[count] ?? 0);
    const { last_run_id: runId, overlap } = summarize(id, now);
    const open = (now.info?.runningWorkflows ?? []).map(({ workflowId }) => workflowId ?? "");
    if (grew("actionCount") && runId !== undefined) return { outcome: "started", runId };
    if (grew("overlapSkipped")) return { outcome: "skipped", open };
    const buffered = overlap.startsWith("buffer") && grew("bufferSize") && open.length > 0;
    if (buffered || Date.now() > deadline) return { outcome: "queued", open };
    await sleep(pauseMs, undefined, { signal: closed });
  }
}
