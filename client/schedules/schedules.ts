import { scheduleMemos } from "../../contracts/schedules.js";
import { clip } from "../../contracts/text.js";
import type { Workflow } from "../../definition/workflow.js";
import { checkArgument, checkKeys } from "../check-arguments.js";
import type { ClientContext } from "../context.js";
import { createSchedule, type ScheduleOptions } from "./create.js";
import { describeSchedule, findSchedule, type Schedule, summarize } from "./describe.js";
import { type Triggered, triggerSchedule } from "./trigger.js";

/** The task queue's schedules. One of another task queue is unknown here. */
export interface Schedules {
  create<W extends Workflow = Workflow>(options: ScheduleOptions<W>): Promise<Schedule>;
  /** All of them, by id. */
  list(): Promise<Schedule[]>;
  /** Starts no more runs. Those that are open go on. */
  pause(id: string, options?: { note?: string }): Promise<Schedule>;
  /** Starts runs again. Those that were due during the pause are skipped. */
  unpause(id: string, options?: { note?: string }): Promise<Schedule>;
  /** Starts a run now, even while paused, as far as the overlap policy allows. */
  trigger(id: string): Promise<Triggered>;
  /** Returns the schedule as it was. Its open runs go on. */
  delete(id: string): Promise<Schedule>;
}

/** How many schedules are listed, and then described, at once. */
const PAGE_SIZE = 20;

/** Temporal's index does not say which task queue a schedule uses, so each of Perdure's is described. */
async function listSchedules(context: ClientContext): Promise<Schedule[]> {
  const { temporal, namespace } = context;
  const schedules: Schedule[] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await temporal.workflowService.listSchedules({ namespace, maximumPageSize: PAGE_SIZE, nextPageToken });
    const ids = page.schedules
      .filter(({ memo }) => Object.values(scheduleMemos).some((key) => memo?.fields?.[key]))
      .map(({ scheduleId }) => scheduleId ?? "");
    await Promise.all(
      ids.map(async (id) => {
        const found = await findSchedule(context, id);
        if (found !== undefined) schedules.push(summarize(id, found));
      }),
    );
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
  return schedules.sort((a, b) => (a.id < b.id ? -1 : 1));
}

const NOTE_BYTES = 1000;

async function setPaused(
  context: ClientContext,
  id: string,
  change: "pause" | "unpause",
  options: { note?: string },
): Promise<Schedule> {
  checkKeys(`the options of ${change}`, options, ["note"]);
  const { note } = options;
  if (note !== undefined) checkArgument("the note", note, "a string", typeof note === "string");
  await describeSchedule(context, id);
  // Temporal takes an empty note for no change at all.
  await context.temporal.schedule.getHandle(id)[change](clip(note || `${change}d`, NOTE_BYTES));
  return summarize(id, await describeSchedule(context, id));
}

async function remove(context: ClientContext, id: string): Promise<Schedule> {
  const { next_at: _never, ...schedule } = summarize(id, await describeSchedule(context, id));
  await context.temporal.schedule.getHandle(id).delete();
  return schedule;
}

export function schedulesOver(context: ClientContext): Schedules {
  const { call } = context;
  return {
    create: (options) => call(() => createSchedule(context, options as ScheduleOptions)),
    list: () => call(() => listSchedules(context)),
    pause: (id, options) => call(() => setPaused(context, id, "pause", options ?? {})),
    unpause: (id, options) => call(() => setPaused(context, id, "unpause", options ?? {})),
    trigger: (id) => call(() => triggerSchedule(context, id)),
    delete: (id) => call(() => remove(context, id)),
  };
}
