import type { CancellationToken } from "./cancellation.js";
import type { UndoEntry } from "./compensation.js";
import type { Execution } from "./execution/execution.js";
import type { LiveRecord } from "./execution/records.js";
import { Scope } from "./scope.js";
import type { Value } from "./value.js";

/** A call of a map's `body` or of a pipeline's stage. The item and its index are in the scope. */
export interface BodyCall {
  scope: Scope;
  stage: number;
  prev?: Value;
}

/** A property to read, a call to make, or the task of a graph whose step to build. */
export type Hop = string | number | BodyCall | { task: Value };

/**
 * The way from the run's root workflow to a step or a list of steps. Closures cannot be sent to another workflow, so
 * a child is sent this instead, and finds the same step by taking the same hops.
 */
export interface Address {
  parent?: Address;
  hops: readonly Hop[];
}

/** A point in a run, in a form that can be sent to a child. */
export interface Site {
  address: Address;
  scope: Scope;
  /** The path of the step, or of the container of the list. */
  path: string;
  /** The id of the innermost workflow. */
  workflow: string;
  /** Tells items and iterations apart in the cache, where an item's index must not count. `null`: no cache here. */
  cacheScope: string | null;
  depth: number;
}

/** A site, as the interpreter stands at it. */
export interface RunContext extends Site {
  execution: Execution;
  cancellation: CancellationToken;
  /** Where steps that succeed here leave their compensations. */
  undo: UndoEntry[];
  /** Children that are started from here send no reports of progress. */
  quietChildren?: boolean;
}

export interface StepContext extends RunContext {
  record: LiveRecord;
}

/** The place of what `hops` lead to from here. */
export function inside(ctx: RunContext, hops: readonly Hop[], changes?: Partial<RunContext>): RunContext {
  return { ...ctx, address: { parent: ctx.address, hops }, depth: ctx.depth + 1, ...changes };
}

export function rootContext(execution: Execution): RunContext {
  const { cancellation, run } = execution;
  const site = {
    address: { hops: [] },
    scope: new Scope(),
    path: "",
    workflow: run.workflow,
    cacheScope: "",
    depth: 0,
  };
  return { ...site, execution, cancellation, undo: [] };
}

/** Returns a context for work that must go on even if the steps around it are cancelled. */
export function nonCancellable(ctx: RunContext): RunContext {
  return { ...ctx, cancellation: ctx.execution.nonCancellable };
}
