import { isRecord } from "../contracts/json.js";
import type { Schema } from "../contracts/schema.js";
import type { Step } from "./kinds/index.js";
import type { Bindings, Selector } from "./step.js";
import type { ToolRef } from "./tool-route.js";

/** What decides a run's tags, and whether and when it begins. Only a root workflow's count. `Read` is what they may read. */
export interface Tenancy<Read = Bindings> {
  /** Labels by which `list` and `pending` find the run. Those given at its start beat these. */
  tags?(b: Read): Record<string, string | undefined>;
  /** At most `limit` runs of this workflow work at once for each key. The others are `queued`. */
  concurrency?: { key?(b: Read): string; limit: number };
  /**
   * Of the runs for a key that start within `ms` of each other, only the last goes on, and the others are `skipped`. With
   * `maxMs`, one goes on at least that often.
   */
  debounce?: { key(b: Read): string; ms: number; maxMs?: number };
}

export interface Workflow<Input = unknown, Output = unknown> extends Tenancy {
  /** The Temporal workflow type. */
  id: string;
  description?: string;
  inputSchema?: Schema;
  outputSchema?: Schema;
  steps: readonly Step[];
  /** Default: the last step's output. */
  output?: Selector;
  /** Runs once, after any compensation, however the workflow ends. It reads `b.outcome`. */
  finally?: readonly Step[] | BuilderMethod;
  /** For the whole workflow, waits at gates included. When it runs out, the workflow fails with `timeout`. */
  timeoutMs?: number;
  /** A tool that is called with a `GateEvent` as each gate of a run opens and closes. Only a root workflow's counts. */
  gateHook?: ToolRef;
  /** For Perdure's own workflows alone. Makes the steps from a root's input, in place of `steps`. */
  "~steps"?: Selector<readonly Step[]>;
  /** For the compiler only: never set. */
  readonly "~types"?: { input: Input; output: Output };
}

/** What a builder has as its `finally` until that is called. */
export interface BuilderMethod {
  readonly "~method": true;
}

/** It goes by the mark and not by identity, since a project is loaded with its own copy of this package. */
export const isBuilderMethod = (value: unknown): value is BuilderMethod =>
  typeof value === "function" && "~method" in value;

/** The part of a path that the steps of a `finally` are under. */
export const FINALLY = "finally";

/** Returns the steps of a workflow's `finally`, if it has one. It takes a definition that has not been checked. */
export const finallyOf = (workflow: Pick<Workflow, "finally"> | undefined): readonly Step[] | undefined =>
  Array.isArray(workflow?.finally) ? workflow.finally : undefined;

export type InputOf<W extends Workflow> = NonNullable<W["~types"]>["input"];
export type OutputOf<W extends Workflow> = NonNullable<W["~types"]>["output"];

export function defineWorkflow(workflow: Workflow): Workflow {
  return workflow;
}

/** Whether an export is meant as a workflow. A `group` step has `id` and `steps` too, but also a `kind`. */
export function isWorkflow(value: unknown): value is Workflow {
  return isRecord(value) && "id" in value && "steps" in value && !("kind" in value);
}
