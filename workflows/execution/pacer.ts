import type { Execution } from "./execution.js";

/** Workflow code must yield every few seconds, so this many steps in a row are followed by a pause. */
const STEPS_BETWEEN_PAUSES = 10_000;
/** Steps that leave no history still cost time on replay, so a workflow that has run this many counts as full. */
const STEPS_IN_A_WORKFLOW = 100_000;

/** Counts a workflow's steps, so that steps which never wait neither block the worker nor make replay slow. */
export class Pacer {
  private steps = 0;
  private pause?: Promise<void>;

  constructor(private readonly execution: Execution) {}

  /** Counts a step, and returns the pause that the step must wait for, if one is due. */
  countStep(): Promise<void> | undefined {
    const { execution } = this;
    execution.touch();
    if (++this.steps % STEPS_BETWEEN_PAUSES === 0) {
      this.pause ??= execution.busyWith(execution.host.sleep(0, "yield", execution.nonCancellable)).then(() => {
        this.pause = undefined;
      });
    }
    return this.pause;
  }

  /** Like `Host.fullness`, but it also counts what leaves no history: steps that never wait, and selectors' time. */
  fullness(): number {
    const { host } = this.execution;
    return Math.max(host.fullness(), host.computeFullness(), this.steps / STEPS_IN_A_WORKFLOW);
  }
}
