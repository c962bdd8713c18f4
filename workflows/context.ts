import type { Step } from "../definition/kinds/index.js";
import type { CancellationToken } from "./cancellation.js";
import type { Frame } from "./checkpoints/frame.js";
import type { UndoEntry } from "./compensation.js";
import type { Execution } from "./execution/execution.js";
import type { LiveRecord } from "./execution/records.js";
import type { FixedClock } from "./fixed-clock.js";
import { Scope } from "./scope.js";
import type { Value } from "./value.js";

/** A call of a map's `body`, of a pipeline's stage, or of an agent's `tools`. An item and its index are in the scope. */
export interface BodyCall {
  scope: Scope;
  stage: number;
  prev?: Value;
  /** The time and the random numbers that the function sees, wherever it is called again. Older histories lack them. */
  clock?: FixedClock;
}

/** One move along an address: a property to read, the id of a step or a branch in a list, a `body` to call, or the task of a graph whose step to build. */
export type Hop = string | number | BodyCall | { task: Value };

/**
 * The way from the run's root workflow to a step or a list of steps, such as `steps`, `check`, `then`, `pay`. A step holds
 * closures, which cannot be sent to another workflow. A child is sent the address instead, and finds the same step in
 * its own copy of the definition by taking the same hops. They name steps by id, so that they hold after an upgrade too.
 */
export interface Address {
  parent?: Address;
  hops: readonly Hop[];
  /** The list of steps that the last hop chose from. It is not sent to a child. */
  list?: readonly Step[];
}

/** A position in a run, with the bindings that are visible there. It can be sent to a child. */
export interface Site {
  address: Address;
  scope: Scope;
  /** The path of the step, or of the container of the list. */
  path: string;
  /** The id of the innermost workflow. */
  workflow: string;
  /**
   * The part of a cache key that names the enclosing items and iterations. An item is named by its content, so that it
   * still hits when its index changes. With `null`, the cache is not used here.
   */
  cacheScope: string | null;
  /** How many steps enclose this position. */
  depth: number;
}

/** What the interpreter passes down as it runs steps, always as `ctx`: a site, and the live state that goes with it. */
export interface RunContext extends Site {
  execution: Execution;
  cancellation: CancellationToken;
  /** The list to which each step that succeeds adds its compensation. */
  undo: UndoEntry[];
  /** The frame of the step or the list that is running. Absent where no checkpoint can be taken. */
  frame?: Frame;
  /**
   * Present in a race. It resolves once those who have asked before have gone as far as they can. So of two waits that end
   * together, the second is cancelled before it has used its event.
   */
  takeTurn?(): Promise<void>;
  /** Present in a branch that a retry runs without its rivals. Is called as a gate opens, a sleep begins, or a child parks. */
  onWait?(): void;
  /** Children that are started from here send no reports of progress. */
  quietChildren?: boolean;
}

/** The context of one step while it runs. Its `path` is the step's own. */
export interface StepContext extends RunContext {
  record: LiveRecord;
}

/** Returns the context of what `hops` lead to from `ctx`. */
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
