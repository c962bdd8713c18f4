import { tsToDate } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";
import { RunError } from "../../contracts/errors.js";
import { defined } from "../../contracts/json.js";
import { missesClockChanges, type Overlap, overlaps, scheduleMemos, timingOf } from "../../contracts/schedules.js";
import { checkId } from "../check-arguments.js";
import type { ClientContext } from "../context.js";
import { ignoreNotFound } from "../grpc-errors.js";

export interface Schedule {
  id: string;
  workflow_id: string;
  cron: string;
  time_zone: string;
  overlap: Overlap;
  paused: boolean;
  /** Why it was last paused or unpaused. */
  note?: string;
  /** `manifest` if workers keep it in step with a manifest's trigger. */
  source: "client" | "manifest";
  /** Absent while it is paused. */
  next_at?: string;
  last_run_id?: string;
  /** How many times it started no run, because one was open. */
  skipped: number;
  /** What is wrong with its times, and what to do. */
  warning?: string;
}

/** A schedule as the server describes it. Its payloads stay encoded, since another task queue may use other codecs. */
export type Description = temporal.api.workflowservice.v1.IDescribeScheduleResponse;

/** `undefined` unless there is such a schedule on the client's task queue. */
export async function findSchedule(
  { temporal, namespace, taskQueue }: ClientContext,
  scheduleId: string,
): Promise<Description | undefined> {
  const found = await temporal.workflowService.describeSchedule({ namespace, scheduleId }).catch(ignoreNotFound);
  return found?.schedule?.action?.startWorkflow?.taskQueue?.name === taskQueue ? found : undefined;
}

export async function describeSchedule(context: ClientContext, id: string): Promise<Description> {
  checkId("a schedule's id", id);
  const found = await findSchedule(context, id);
  if (found !== undefined) return found;
  throw new RunError(
    "unknown_schedule",
    `there is no schedule ${JSON.stringify(id)} on the task queue ${JSON.stringify(context.taskQueue)}. ` +
      "`perdure schedule list` shows the schedules that there are.",
  );
}

const CLOCK_WARNING =
  "it runs twice, or not at all, on a night when the clocks change. Delete it and create it again to have it run once.";

export function summarize(id: string, { schedule, info, memo }: Description): Schedule {
  const { cron, timeZone } = timingOf(schedule?.spec);
  const paused = schedule?.state?.paused === true;
  const [next] = info?.futureActionTimes ?? [];
  return defined({
    id,
    workflow_id: schedule?.action?.startWorkflow?.workflowType?.name ?? "",
    cron,
    time_zone: timeZone,
    overlap: overlaps[(schedule?.policies?.overlapPolicy ?? 0) - 1] ?? "skip",
    paused,
    note: schedule?.state?.notes || undefined,
    source: memo?.fields?.[scheduleMemos.manifest] ? "manifest" : "client",
    next_at: next && !paused ? tsToDate(next).toISOString() : undefined,
    last_run_id: info?.recentActions?.at(-1)?.startWorkflowResult?.workflowId || undefined,
    skipped: Number(info?.overlapSkipped ?? 0),
    warning: missesClockChanges(schedule?.spec) ? CLOCK_WARNING : undefined,
  });
}
