import type { StepContext } from "../context.js";
import type { LiveGate } from "../gates/gates.js";
import type { Value } from "../value.js";
import type { Ending } from "./execution.js";
import type { LiveRecord } from "./records.js";

/**
 * Watches one workflow of a run. Whatever is not the interpreter's own business is an observer: the Web UI's details,
 * live events, telemetry, a child's reports to its parent, and the hooks of `runWorkflow`. An execution tells all of
 * its observers of each event, in the order in which they were added, so none has to know of another.
 */
export interface Observer {
  /** The run's status, or its list of open gates, may have changed. */
  statusChanged?(): void;
  /** The workflow may have begun, or ceased, to wait for gates alone. */
  workChanged?(): void;
  /** The workflow's spend, or its count of items, has changed. */
  totalsChanged?(): void;
  /** A step's record has been opened or closed. */
  recordChanged?(record: LiveRecord): void;
  /** A gate has opened in this workflow. */
  gateOpened?(gate: LiveGate): void;
  /** A step is about to run. The step waits for this, and fails if it throws. */
  stepStarted?(ctx: StepContext): Promise<void>;
  /** A step has succeeded. The next step waits for this. */
  stepSucceeded?(ctx: StepContext, output: Value): Promise<void>;
  /** The workflow has its ending. */
  ended?(ending: Ending): void;
}
