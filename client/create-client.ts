import type { Envelope } from "../contracts/envelope.js";
import type { RunEvent } from "../contracts/events.js";
import type { Decision } from "../contracts/gates.js";
import type { TaskGraph } from "../contracts/graphs/graph.js";
import type { InputOf, OutputOf, Workflow } from "../definition/workflow.js";
import { answer, type Delivery } from "./answer.js";
import { type Budgets, budgetsOver } from "./budgets.js";
import { type Cancellation, type CancelOptions, cancel } from "./cancel.js";
import { type ClientContext, type ClientOptions, openContext } from "./context.js";
import { type ListOptions, list, type RunList } from "./list.js";
import { type PauseReceipt, setPaused } from "./pause.js";
import { type PendingList, type PendingOptions, pending } from "./pending/pending.js";
import type { Plan } from "./plan/plan.js";
import { type ResultOptions, result } from "./result.js";
import { type Resumed, type ResumeOptions, resume } from "./resume.js";
import { planRetry } from "./retry/plan-retry.js";
import { type RetryOptions, retry } from "./retry/retry.js";
import { type Schedules, schedulesOver } from "./schedules/schedules.js";
import { type Started, type StartOptions, start } from "./start.js";
import { status } from "./status.js";
import { type StreamOptions, stream } from "./stream/stream.js";
import { type SubmitGraphOptions, submitGraph } from "./submit-graph.js";
import { type Threads, threadsOver } from "./threads.js";
import { transcript } from "./transcripts/read-transcripts.js";
import type { Transcript } from "./transcripts/transcript.js";
import { type Upgrade, type UpgradeOptions, upgrade } from "./upgrade/upgrade.js";

/** The input may be left out only where the workflow takes `undefined`. */
type StartArguments<Input> = undefined extends Input
  ? [input?: Input, options?: StartOptions]
  : [input: Input, options?: StartOptions];

/** Drives runs. A method that fails throws a `RunError`, whose `code` says why. */
export interface Client {
  /** Starts a run. Starting twice with one `id` makes one run. */
  start<W extends Workflow = Workflow>(workflowId: W["id"], ...rest: StartArguments<InputOf<W>>): Promise<Started>;
  /** The run's envelope as it is now. */
  status<W extends Workflow = Workflow>(runId: string): Promise<Envelope<OutputOf<W>>>;
  /** Waits for the run to end, and returns its final envelope, however it ended. */
  result<W extends Workflow = Workflow>(runId: string, options?: ResultOptions): Promise<Envelope<OutputOf<W>>>;
  /** The run's events, from its start or from a cursor, as they happen. The last one is `run_ended`. */
  stream<W extends Workflow = Workflow>(runId: string, options?: StreamOptions): AsyncIterable<RunEvent<OutputOf<W>>>;
  /** What an agent step's model has been asked, and what it has said. `step` is a path. It needs no worker. */
  transcript(runId: string, step: string): Promise<Transcript>;
  /** A page of the task queue's runs, without their children. */
  list(options?: ListOptions): Promise<RunList>;
  /** A page of the open gates of all the task queue's runs. */
  pending(options?: PendingOptions): Promise<PendingList>;
  /** Approves or rejects at a gate, and says whether the decision was taken. */
  approve(runId: string, decision: Omit<Decision, "value"> & { value?: unknown }): Promise<Delivery>;
  /** Sends an event to a `suspend` step, and says whether it was taken. With `orStart`, it starts the run if need be. */
  resume(runId: string, event: ResumeOptions): Promise<Resumed>;
  /** Asks the run to stop. `result` waits until it has. */
  cancel(runId: string, options?: CancelOptions): Promise<Cancellation>;
  /** Keeps the run from starting any step. Calls in flight finish, and gates still take answers. */
  pause(runId: string): Promise<PauseReceipt>;
  /** Lets a paused run go on. */
  unpause(runId: string): Promise<PauseReceipt>;
  /** Starts a run that reuses what has succeeded in a closed one, or forks that at a step. It is safe to repeat. */
  retry(runId: string, options?: RetryOptions): Promise<Started>;
  /** Says what {@link retry} would reuse and what it would run, and starts nothing. */
  planRetry(runId: string, options?: RetryOptions): Promise<Plan>;
  /** Moves an open run to the current version, under its own id. With `dryRun`, it only says what that would do. */
  upgrade(runId: string, options?: UpgradeOptions): Promise<Upgrade>;
  /** Starts a task graph, which is settled with a record in the application's own store when it ends. */
  submitGraph(graph: TaskGraph, options: SubmitGraphOptions): Promise<Started>;
  /** Starts runs at set times. */
  readonly schedules: Schedules;
  /** Reads, truncates and deletes the conversations of agent steps that have a `thread`. */
  readonly threads: Threads;
  /** Reads what has been spent under named budgets. */
  readonly budgets: Budgets;
  /** Ends every wait, and closes the connection if the client opened it. */
  close(): Promise<void>;
}

/** Makes a client, which connects on first use. */
export function createClient(options: ClientOptions = {}): Client {
  return clientOver(openContext(options));
}

// A registered symbol, since a bundler may give an app's client and its handler a copy of this module each.
const CONTEXT = Symbol.for("perdure.ClientContext");

/** Returns what a client's methods share, or `undefined` for anything that `createClient` did not make. */
export const contextOf = (client: unknown): ClientContext | undefined =>
  (client as { [CONTEXT]?: ClientContext } | undefined)?.[CONTEXT];

export function clientOver(context: ClientContext): Client {
  const { call } = context;
  return {
    ...{ [CONTEXT]: context },
    start: (workflowId, ...[input, options]) => call(() => start(context, workflowId, input, options)),
    status: (runId) => call(() => status(context, runId)),
    result: (runId, options) => call(() => result(context, runId, options)),
    stream: (runId, options) => stream(context, runId, options),
    transcript: (runId, step) => call(() => transcript(context, runId, step)),
    list: (options) => call(() => list(context, options)),
    pending: (options) => call(() => pending(context, options)),
    approve: (runId, decision) => call(() => answer(context, runId, "approval", decision)),
    resume: (runId, event) => call(() => resume(context, runId, event)),
    cancel: (runId, options) => call(() => cancel(context, runId, options)),
    pause: (runId) => call(() => setPaused(context, runId, true)),
    unpause: (runId) => call(() => setPaused(context, runId, false)),
    retry: (runId, options) => call(() => retry(context, runId, options)),
    planRetry: (runId, options) => call(() => planRetry(context, runId, options)),
    upgrade: (runId, options) => call(() => upgrade(context, runId, options)),
    submitGraph: (graph, options) => call(() => submitGraph(context, graph, options)),
    schedules: schedulesOver(context),
    threads: threadsOver(context),
    budgets: budgetsOver(context),
    close: context.close,
  };
}
