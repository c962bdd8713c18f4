import type { AgentStep } from "./agents/step.js";
import type { DriverCard } from "./drivers.js";
import type { GraphStep } from "./graphs/step.js";
import type { Schema } from "./schema.js";
import type { CallPolicy, Tool } from "./tools.js";
import type { Workflow } from "./workflow.js";

/** What a selector reads. Treat it as immutable. */
export interface Bindings {
  input: unknown;
  /** Each earlier step's output, under its id. */
  steps: Record<string, unknown>;
  /** The root run. Times are in ISO 8601. */
  run: { id: string; startedAt: string; scheduledAt?: string; cwd?: string };
  item?: unknown;
  index?: number;
  /** In the steps of a `catch`: the failure that they handle. */
  error?: { code: string; message: string; step: string };
}

/** A pure function of the bindings. It may be called more than once. */
export type Selector<T = unknown> = (b: Bindings) => T;

export interface StepBase {
  id: string;
  /** For readers of the workflow. */
  description?: string;
  /** Handles this step's failure, after its retries. The last output of `steps` is bound in its place. */
  catch?: { codes?: readonly string[]; steps: readonly Step[] };
  /** Undoes this step if the run later fails or is cancelled. It reads this step's output in `b.steps`. */
  compensate?: Step;
  /**
   * For the manifest compiler alone. Gives the id of the step of this list to run next, or `null` to end the list.
   * `taken` counts the steps that the list has run, this one included.
   */
  "~next"?(b: Bindings, taken: number): string | null;
}

/** A tool, and the drivers that may run it. */
export interface ToolRoute {
  tool: Tool;
  candidates: readonly DriverCard[];
  /** The id of the candidate to use. */
  driver?: string;
}

export interface ToolStep extends StepBase, ToolRoute, CallPolicy {
  kind: "tool";
  input: Selector;
  context?: Selector;
  cacheable?: boolean;
}

export interface TransformStep extends StepBase {
  kind: "transform";
  compute: Selector;
}

interface FanOutBase extends StepBase {
  over: Selector;
  /** `"collect"` runs every item and binds a {@link TolerantFanOutResult}. Default: the first failure ends the step. */
  onError?: "throw" | "collect";
  /** With `"collect"`: at the run's cap, skip the remaining items and let later steps that spend nothing run. */
  onBudget?: "stop";
  /** How many items share one child workflow. */
  shardSize?: number;
}

export interface MapStep extends FanOutBase {
  kind: "map";
  body(item: unknown, index: number, b: Bindings): Step;
  /** Items in flight at once; 0 for no cap. Default: 1. */
  parallelism?: number;
}

// Declared as a method so that a stage may name the types of its `item` and `prev`, as a map's `body` may.
export type Stage = { stage(item: unknown, index: number, prev: unknown, b: Bindings): Step }["stage"];

export interface PipelineStep extends FanOutBase {
  kind: "pipeline";
  stages: readonly Stage[];
  /** Items in flight at once. Default: no cap. */
  concurrency?: number;
}

export type FanOutStep = MapStep | PipelineStep;

export type ItemResult<Value = unknown, Item = unknown> =
  | { status: "fulfilled"; index: number; value: Value }
  | { status: "rejected"; index: number; item: Item; error: string }
  | { status: "skipped"; index: number; item: Item };

export interface TolerantFanOutResult<Value = unknown, Item = unknown> {
  results: ItemResult<Value, Item>[];
  succeeded: number;
  failed: number;
  /** Present under `onBudget: "stop"`. */
  skipped?: number;
}

export interface ParallelStep extends StepBase {
  kind: "parallel";
  branches: readonly { id: string; steps: readonly Step[] }[];
}

export interface BranchStep extends StepBase {
  kind: "branch";
  cond: Selector;
  then: readonly Step[];
  otherwise?: readonly Step[];
}

export interface LoopStep extends StepBase {
  kind: "loop";
  /** Checked before each iteration. */
  while(b: Bindings, iteration: number): unknown;
  maxIterations: number;
  body: readonly Step[];
  /** What reaching `maxIterations` means. Default: `"stop"`, which is no failure. */
  onLimit?: "stop" | "fail";
}

export interface ApprovalStep extends StepBase {
  kind: "approval";
  prompt: string | Selector<string>;
  /** A decision counts only if its `who`, or its `role`, is listed. */
  approvers?: readonly string[];
  artifacts?: Selector;
  /** Shown to the approver, who may send back an edit. */
  value?: Selector;
  valueSchema?: Schema;
  timeoutMs?: number;
  onApprove?: readonly Step[];
  onReject?: readonly Step[];
  continueOnReject?: boolean;
}

export interface ApprovalOutput<Value = unknown> {
  approved: boolean;
  who?: string;
  role?: string;
  note?: string;
  value?: Value;
}

export interface SuspendStep extends StepBase {
  kind: "suspend";
  on: readonly string[];
  key?: Selector<string | number>;
  timeoutMs?: number;
  payloadSchema?: Schema;
  output?(received: { event: string; payload: unknown }): unknown;
}

export interface SleepStep extends StepBase {
  kind: "sleep";
  /** How long to sleep. Give this or `until`. */
  durationMs?: number | Selector<number>;
  /** When to wake: a `Date`, or a time in ISO 8601 with its offset. */
  until?: Date | string | Selector<Date | string>;
}

export interface GroupStep extends StepBase {
  kind: "group";
  steps: readonly Step[];
}

export interface SubworkflowStep extends StepBase {
  kind: "subworkflow";
  workflow: Workflow;
  /** Default: the parent's input. */
  input?: Selector;
}

export interface EndStep extends StepBase {
  kind: "end";
  /** The workflow's output, in place of its own `output`. Default: `undefined`. */
  output?: Selector;
  error?: { code: string; message: string | Selector<string> };
}

export type Step =
  | ToolStep
  | AgentStep
  | TransformStep
  | MapStep
  | PipelineStep
  | ParallelStep
  | BranchStep
  | LoopStep
  | ApprovalStep
  | SuspendStep
  | SleepStep
  | GroupStep
  | SubworkflowStep
  | GraphStep
  | EndStep;

export type StepKind = Step["kind"];

export type StepOf<Kind extends StepKind> = Extract<Step, { kind: Kind }>;
