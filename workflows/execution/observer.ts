import type { PendingGate } from "../../contracts/gates.js";
import type { StepContext } from "../context.js";
import type { LiveGate } from "../gates/gates.js";
import type { Value } from "../value.js";
import type { Ending } from "./execution.js";
import type { LiveRecord } from "./records.js";

/**
 * Is told what happens in one execution, which is a root or a child. Whatever is not the interpreter's own business is
 * an observer: the Web UI's details, live events, telemetry, a child's reports to its parent, and the hooks of
 * `runWorkflow`. An execution tells all of its observers of each event, so none has to know of another.
 *
 * An observer may act too: it can answer a gate, send a message, or delay a step. On Temporal it is workflow code, and
 * is replayed like the rest.
 */
export interface Observer {
  /** The run's status, or its list of open gates, may have changed. */
  statusChanged?(): void;
  /** The execution may have parked, or gone on. It is parked while a gate is open and no call or timer is under way. */
  workChanged?(): void;
  /** The workflow's spend, or its count of items, has changed. */
  totalsChanged?(): void;
  /** A step's record has been opened or closed. */
  recordChanged?(record: LiveRecord): void;
  /** A gate has opened in this workflow. */
  gateOpened?(gate: LiveGate): void;
  /** A gate that an upgrade has carried to this root has closed, and never opened again. */
  gateDropped?(gate: PendingGate): void;
  /** A step is about to run. The step waits for this, and fails if it throws. */
  stepStarted?(ctx: StepContext): Promise<void>;
  /** A step, or its `catch`, has succeeded. The next step waits for this. A throw fails what encloses the step. */
  stepSucceeded?(ctx: StepContext, output: Value): Promise<void>;
  /** The execution has succeeded, failed or been cancelled, and its envelope is final. */
  ended?(ending: Ending): void;
}
