// Relies on: the wording of some of the Temporal SDK's messages, which have no code by which to tell them apart.

/** How the warnings begin that the SDK logs when nothing is wrong. */
export const HARMLESS_WARNINGS = [
  // These are outcomes, which the run's envelope reports.
  "Workflow failed",
  "Activity failed",
  // The run has ended, or the caller has left.
  "Activity not found on completion",
  "Task not found when completing",
  "Query not found when attempting",
  // A history has many patch markers, and Perdure never searches by them.
  "Serialized size of ",
  // The worker has only drivers.
  "No workflows registered",
];

/** A workflow does not know a query. The first wording is the TypeScript SDK's, and the second is the Go SDK's. */
export const UNKNOWN_QUERY = /did not register a handler|unknown queryType/i;

/** With these words of its own, Perdure's worker fails a task or a query. See `temporal-late-queries.ts`. */
export const RAN_AHEAD = "a query has run this workflow ahead of its last task, so it is replayed from its history";

export const isHarmlessWarning = (message: string): boolean =>
  HARMLESS_WARNINGS.some((start) => message.startsWith(start)) || message.includes(RAN_AHEAD);
