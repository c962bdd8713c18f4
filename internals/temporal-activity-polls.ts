// Relies on: the protected `activityPoll$` of @temporalio/worker's `Worker`.
//
// When the server started an activity tells a task that a stalled link has delivered late. Only the poll's reply has that.
import { Worker } from "@temporalio/worker";
import { startTimes } from "./temporal-start-times.js";

type Polls = ReturnType<Worker["activityPoll$"]>;
type Subscriber = { next(polled: unknown): void; error(error: unknown): void; complete(): void };

export class WorkerWithStartTimes extends Worker {
  protected override activityPoll$(): Polls {
    const polls = super.activityPoll$();
    const Observable = polls.constructor as new (subscribe: (to: Subscriber) => unknown) => Polls;
    return new Observable((to) =>
      polls.subscribe({
        next(polled) {
          const { taskToken, start } = polled.task;
          if (start?.startedTime) startTimes.set(taskToken, Number(start.startedTime.seconds) * 1_000);
          to.next(polled);
        },
        error: (error) => to.error(error),
        complete: () => to.complete(),
      }),
    );
  }
}
