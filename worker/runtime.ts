import { DefaultLogger, type LogEntry, type Logger, type LogLevel, Runtime } from "@temporalio/worker";
import { messageOf } from "../contracts/errors.js";
import { listChoices } from "../contracts/text.js";
import { storageErrorIn } from "../storage/index.js";
import { ProjectError } from "./project/project-error.js";

const LEVELS: readonly LogLevel[] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"];

/** The SDK warns of these, though nothing is amiss. */
const EXPECTED = [
  // Outcomes, which the run's envelope reports.
  "Workflow failed",
  "Activity failed",
  // The run has ended, or the caller has left.
  "Activity not found on completion",
  "Task not found when completing",
  "Query not found when attempting",
  // A worker with drivers alone.
  "No workflows registered",
];

function write({ level, message, meta }: LogEntry): void {
  const run = meta?.workflowId === undefined ? "" : ` (run ${JSON.stringify(meta.workflowId)})`;
  const cause = storageErrorIn(meta?.error) ?? meta?.error ?? meta?.failure;
  process.stderr.write(`${level.toLowerCase()}: ${message}${run}${cause ? `: ${messageOf(cause)}` : ""}\n`);
}

/** Sets up Temporal's runtime with quiet logs, unless the program has set it up already, and gives its logger. */
export function installRuntime(): Logger {
  const level = LEVELS.find((each) => each === (process.env.PERDURE_LOG_LEVEL || "warn").toUpperCase());
  if (level === undefined) {
    throw new ProjectError(`PERDURE_LOG_LEVEL must be one of: ${listChoices(LEVELS).toLowerCase()}.`);
  }
  const verbose = LEVELS.indexOf(level) < LEVELS.indexOf("WARN");
  const logger = new DefaultLogger(level, (entry) => {
    if (verbose || !EXPECTED.some((start) => entry.message.startsWith(start))) write(entry);
  });
  try {
    const filter = { core: level, other: "ERROR" } as const;
    Runtime.install({ logger, telemetryOptions: { logging: { filter, forward: {} } } });
  } catch (error) {
    if (!(error instanceof Error && error.name === "IllegalStateError")) throw error;
  }
  return Runtime.instance().logger;
}
