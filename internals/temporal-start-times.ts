// Relies on: @temporalio/worker giving an activity's `info` the very `taskToken` object of the task that it polled.
//
// An activity task says when the server started it, and the SDK leaves that out of `info`. `temporal-activity-polls.ts` notes it.

/** In milliseconds of the server's clock, by task token. */
export const startTimes = new WeakMap<Uint8Array, number>();
