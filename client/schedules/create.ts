import { ScheduleAlreadyRunning } from "@temporalio/client";
import { cronProblem, timeZoneProblem } from "../../contracts/cron.js";
import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { anything, checkOptions, flag, name, oneOf, required } from "../../contracts/rules.js";
import { type RunOptions, readRunOptions, runOptionRules } from "../../contracts/run-options.js";
import { type Overlap, overlaps, scheduleMemos, specOf, type Timing } from "../../contracts/schedules.js";
import { byteLength } from "../../contracts/text.js";
import { encodeValue } from "../../contracts/values.js";
import type { InputOf, Workflow } from "../../definition/workflow.js";
import { checkArgument, checkStartable } from "../check-arguments.js";
import type { ClientContext } from "../context.js";
import { temporalSettings } from "../temporal-settings.js";
import { describeSchedule, type Schedule, summarize } from "./describe.js";

interface Settings extends Timing, Omit<RunOptions, "retryOf"> {
  /** Each run's id is this and the time at which it was due. Default: the workflow's id. */
  id?: string;
  /** What happens when a run is due and the last is still open. Default: `"skip"`. */
  overlap?: Overlap;
  paused?: boolean;
}

/** The input may be left out only where the workflow takes `undefined`. */
export type ScheduleOptions<W extends Workflow = Workflow> = Settings & {
  workflow: W["id"];
} & (undefined extends InputOf<W> ? { input?: InputOf<W> } : { input: InputOf<W> });

const rules = {
  workflow: required(name),
  cron: required(name),
  timeZone: name,
  id: name,
  input: anything,
  overlap: oneOf(...overlaps),
  paused: flag,
  ...runOptionRules,
};

/** A run's id is the schedule's id and a time, so the schedule's id must leave room for the time. */
const ID_BYTES = 200;

const invalid = (problem: string): RunError => new RunError("input_invalid", `the schedule's ${problem}`);

function check(options: ScheduleOptions): void {
  checkArgument("the schedule's options", options, "an object", isRecord(options));
  checkOptions("the schedule's options", options, rules);
  const { workflow, id = workflow, cron, timeZone = "UTC" } = options;
  checkStartable(workflow);
  if (byteLength(id) > ID_BYTES) throw invalid(`id may take ${ID_BYTES} bytes, and takes ${byteLength(id)}`);
  const [ofCron, ofZone] = [cronProblem(cron), timeZoneProblem(timeZone)];
  if (ofCron !== undefined) throw invalid(`cron line: ${ofCron}`);
  if (ofZone !== undefined) throw invalid(`time zone: ${ofZone}`);
}

export async function createSchedule(context: ClientContext, options: ScheduleOptions): Promise<Schedule> {
  check(options);
  const { workflow, id = workflow, cron, timeZone, input, overlap = "skip", paused, ...rest } = options;
  const runOptions = readRunOptions(rest);
  const args = [encodeValue(input, "input").wire, runOptions];
  const run = { ...(await temporalSettings(context, runOptions, {})), taskQueue: context.taskQueue, args };
  try {
    await context.temporal.schedule.create({
      scheduleId: id,
      spec: specOf({ cron, timeZone }),
      action: { type: "startWorkflow", workflowType: workflow, workflowId: id, ...run },
      policies: { overlap: overlap.toUpperCase() as Uppercase<Overlap> },
      state: { paused },
      memo: { [scheduleMemos.client]: { v: 1 } },
    });
  } catch (error) {
    if (error instanceof ScheduleAlreadyRunning) {
      const taken = `the namespace has a schedule ${JSON.stringify(id)} already`;
      throw new RunError("schedule_exists", `${taken}. Delete that one, or choose another id.`);
    }
    // The SDK throws a TypeError when the server refuses a spec, as for a time zone that the server does not know.
    if (error instanceof TypeError) throw invalid(`times were refused by Temporal: ${error.message}`);
    throw error;
  }
  return summarize(id, await describeSchedule(context, id));
}
