import type { Envelope } from "../contracts/envelope.js";
import type { Followed } from "../contracts/follow.js";
import type { Sought } from "../contracts/journal.js";
import type { ZodConverters } from "../contracts/json-schema/describe.js";
import type { AttemptResult, Operation } from "../contracts/operations.js";
import type { DriverCard } from "../definition/driver.js";
import type { Dispatch } from "../definition/tool.js";
import type { Workflow } from "../definition/workflow.js";
import type { CancellationToken } from "./cancellation.js";
import type { ChildArgs, ChildResult, RunMessage } from "./children/protocol.js";
import type { RunContext } from "./context.js";
import type { Launch } from "./graphs/launch.js";

export interface CallOptions {
  /** The activity's type. Default: the operation's name. */
  type?: string;
  /** The path of the step that calls. */
  path: string;
  cancellation: CancellationToken;
  /** About the size of the request, if it holds users' values. */
  bytes?: number;
  /** The limit that the handler itself enforces. */
  timeoutMs?: number;
  /** `"batch"` is for `runTool` alone. */
  dispatch?: Dispatch;
  taskQueue?: string;
  /** The attempt must tell the server before it begins, so that it counts as lost only if it may have begun. */
  confirms?: boolean;
  /** The driver that a tool's call was routed to. The in-process host calls it directly. */
  driver?: DriverCard;
}

export interface ChildOptions {
  id: string;
  type: string;
  path: string;
  cancellation: CancellationToken;
}

export interface LaunchOptions extends Pick<ChildOptions, "type" | "path"> {
  /** What the run runs, if that is not its launcher's own root workflow. */
  workflow?: Workflow;
  /** A closed run with the id counts as an open one does. */
  once?: boolean;
}

/** How a child ended: with its result, or without one, as when it was terminated. */
export type ChildEnd =
  | { result: ChildResult }
  | {
      missing: string;
      /** Finds out whether it may have left steps to undo. Absent if it never started. */
      leftUndoable?(): Promise<boolean>;
    };

/** What ends work that runs side by side: a part that has failed, a race's branch that has ended, or a workflow's timeout. */
export type Cut = { thrown: unknown } | { branch: string; thrown?: unknown } | { timeout: true };

/** What the user's code returns: a result, or a promise of one. */
export type Computed<T> = T | PromiseLike<T>;

export const isThenable = <T>(value: Computed<T>): value is PromiseLike<T> =>
  typeof (value as PromiseLike<T> | undefined)?.then === "function";

/**
 * All that the interpreter may ask of the world: time, randomness, calls, children and messages. `TemporalHost` does
 * these with Temporal's commands, and `InProcessHost` in the caller's process, so one interpreter serves both. Each
 * workflow of a run has its own host. A method that waits throws `Cancelled` once its cancellation has taken effect.
 */
export interface Host {
  /** This root's or child's workflow id in Temporal, which is its envelope's `run_id`. It is not Temporal's run id. */
  readonly runId: string;
  /** In Temporal: the run id of this workflow's first history, and its task queue. */
  readonly firstRunId?: string;
  readonly taskQueue?: string;
  readonly replay: Envelope["replay"];
  /** Whether what this workflow notes in its journal can be read once it has closed. */
  readonly keepsHistory: boolean;
  /** Absent in a bundle whose project has no use for them. */
  readonly zodConverters?: ZodConverters;
  now(): number;
  random(): number;
  /** Whether a change to the interpreter applies here. It is false while replaying a history from before that change. */
  patched(id: string): boolean;
  sleep(ms: number, label: string, cancellation: CancellationToken): Promise<void>;
  /**
   * Returns what `call` does, which runs the user's pure function `field`. The host may put the call off, stop it when it
   * takes too long, or take its result from history.
   */
  compute<T>(ctx: RunContext, field: string, call: () => Computed<T>): Computed<T>;
  /** Makes exactly one attempt. */
  call<Request, Result>(
    operation: Operation<Request, Result>,
    request: Request,
    options: CallOptions,
  ): Promise<AttemptResult<Result>>;
  /** Answers a follower's lookup in place of the operation. A step's own has its `kind`. It may wait, or throw. */
  follow?(ctx: RunContext, sought: Sought, kind?: string): Promise<Followed>;
  /**
   * Is waited for before the work at `ctx` is cut short by `cause`. A backtest lets that work first repeat all that it had
   * done, and lets the cause that came first in the old run come first again.
   */
  beforeCut?(ctx: RunContext, cause: Cut): Promise<void>;
  /** Waits for the child to end, even when it is cancelled. */
  runChild(args: ChildArgs, options: ChildOptions): Promise<ChildEnd>;
  /** Starts a root that outlives this workflow. Returns false if a run with its id is open. */
  launch(launch: Launch, options: LaunchOptions): Promise<boolean>;
  /** Whether a run that is launched for this workflow would find it. */
  canLaunch(workflow: Workflow): boolean;
  /** Delivers to another workflow of this run. Returns false if that one has closed. */
  send(runId: string, messages: RunMessage[]): Promise<boolean>;
  /** Resolves once everything that can go on without waiting has done so. */
  settled(): Promise<void>;
  /** How full this workflow's history is, where 0 is empty. At 1 or more, new work belongs in a child. */
  fullness(): number;
  /** Like `fullness`, for the time that a replay would spend on the user's functions. It is 0 while that is slight. */
  computeFullness(): number;
}
