import { scheduleMemos } from "../../contracts/schedules.js";
import type { ClientContext } from "../context.js";
import { findSchedule, type Schedule, summarize } from "./describe.js";

/** Also how many are described at once. */
const PAGE_SIZE = 20;

/** Temporal's index does not say which task queue a schedule uses, so each of Perdure's is described. */
export async function listSchedules(context: ClientContext): Promise<Schedule[]> {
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
