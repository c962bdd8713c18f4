import type { Tags } from "../contracts/tags.js";
import type { Step } from "./kinds/index.js";

/** What a selector reads. Treat it as immutable. */
export interface Bindings {
  input: unknown;
  /** Each earlier step's output, under its id. */
  steps: Record<string, unknown>;
  /** The root run. Times are in ISO 8601. `tags` are those that it was started with, and not the workflow's own. */
  run: { id: string; startedAt: string; scheduledAt?: string; cwd?: string; tags?: Readonly<Tags> };
  item?: unknown;
  index?: number;
  /** In the steps of a `catch`: the failure that they handle. */
  error?: { code: string; message: string; step: string };
  /** In a workflow's `finally`: how the workflow has ended. */
  outcome?: WorkflowOutcome;
}

type OutcomeError = { code: string; message: string; step?: string };

/** How a workflow has ended. The status is the one that its envelope has. */
export type WorkflowOutcome<Output = unknown> =
  | { status: "succeeded"; output: Output; error?: undefined }
  | { status: "failed"; output?: undefined; error: OutcomeError }
  /** It has an output if a fan-out has skipped items at the cap, and the later steps have run. */
  | { status: "budget_exceeded"; output?: Output; error: OutcomeError }
  | { status: "cancelled"; output?: undefined; error?: undefined };

/** A pure function of the bindings. It may be called more than once. */
export type Selector<T = unknown> = (b: Bindings) => T;

export interface StepBase {
  id: string;
  /** For readers of the workflow. */
  description?: string;
  /** Handles this step's failure, after its retries. The last output of `steps` is bound in its place. */
  catch?: {
    codes?: readonly string[];
    steps: readonly Step[];
    /** Once `steps` have run, the step fails after all, with its own error. */
    rethrow?: boolean;
  };
  /** Undoes this step if the run later fails or is cancelled. It reads this step's output in `b.steps`. */
  compensate?: Step;
  /**
   * For the manifest compiler alone. Returns the id of the step of this list to run next, or `null` to end the list.
   * `taken` counts the steps that the list has run, this one included.
   */
  "~next"?(b: Bindings, taken: number): string | null;
}
