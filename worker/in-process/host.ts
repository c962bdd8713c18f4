import type { Invoke } from "../../activities/handler.js";
import { zodConverters } from "../../activities/zod-converters.js";
import { Cancelled } from "../../contracts/errors.js";
import type { AttemptResult, Operation } from "../../contracts/operations.js";
import type { Workflow } from "../../definition/workflow.js";
import type { Storage } from "../../storage/storage.js";
import { CancellationToken } from "../../workflows/cancellation.js";
import { type Checkpoint, continueWhenFull } from "../../workflows/checkpoints/checkpoint.js";
import type { PackedPosition } from "../../workflows/checkpoints/position.js";
import type { ChildArgs, Run, RunMessage } from "../../workflows/children/protocol.js";
import { runAsChild } from "../../workflows/children/run-as-child.js";
import type { RunContext } from "../../workflows/context.js";
import { ChildExecution } from "../../workflows/execution/child-execution.js";
import type { Execution } from "../../workflows/execution/execution.js";
import type { Observer } from "../../workflows/execution/observer.js";
import { RootExecution } from "../../workflows/execution/root-execution.js";
import type { Launch } from "../../workflows/graphs/launch.js";
import { runLaunched } from "../../workflows/graphs/run-launched.js";
import type { CallOptions, ChildEnd, ChildOptions, Computed, Host, LaunchOptions } from "../../workflows/host.js";
import type { Clock } from "./clock.js";

/** What the hosts of one in-process run share. It stands for Temporal's server and the worker. */
export interface SharedState {
  /** Watches every workflow of the run. */
  observer: Observer;
  workflow: Workflow;
  clock: Clock;
  storage: Storage;
  /** Runs an operation. `driver` is the one that a tool's call was routed to. */
  invokerFor(driver: CallOptions["driver"], request: unknown): Invoke;
  /** The workflows of the run that are open, by id. */
  executions: Map<string, Execution>;
  /** Makes the host of each workflow of the run, in place of a plain one. */
  createHost?(runId: string): InProcessHost;
  /** Is told of each subworkflow that is started as a run of its own. */
  onDetached?(run: { ended: Promise<RootExecution>; cancel(): void }): void;
}

const hostFor = (shared: SharedState, runId: string): InProcessHost =>
  shared.createHost?.(runId) ?? new InProcessHost(runId, shared);

function register<E extends Execution>(shared: SharedState, execution: E): E {
  execution.observers.push(shared.observer);
  shared.executions.set(execution.host.runId, execution);
  return execution;
}

export function createRoot(shared: SharedState, run: Run, host = hostFor(shared, run.id)): RootExecution {
  return register(shared, new RootExecution(host, run, shared.workflow));
}

/** Has `work` run a root, and run a new one from each checkpoint that is taken. Returns the root that has ended. */
export async function runRoots(
  shared: SharedState,
  run: Run,
  work: (root: RootExecution, position?: PackedPosition) => Promise<void>,
): Promise<RootExecution> {
  for (let checkpoint: Checkpoint | undefined; ; ) {
    const host = hostFor(shared, run.id);
    const root = createRoot(shared, checkpoint?.run ?? run, host);
    if (checkpoint !== undefined) root.restore(checkpoint.state);
    const position = checkpoint?.position;
    checkpoint = await new Promise<Checkpoint | undefined>((resolve) => {
      continueWhenFull(root, {
        // A hook that is being asked holds its gate, and would answer a root that is no more.
        allowed: () => root.gates.size === 0,
        start: (taken) => resolve(JSON.parse(JSON.stringify(taken))),
      });
      void work(root, position).then(() => resolve(undefined));
    });
    if (checkpoint === undefined) return root;
    host.closed.cancel();
  }
}

/** Runs a workflow in this process. Children are executions beside it, so both hosts take the same paths. */
export class InProcessHost implements Host {
  readonly replay = {};
  readonly keepsHistory = false;
  readonly zodConverters = zodConverters;
  /** Cancelled once the workflow has closed. Its timers then stop, and never fire. */
  readonly closed = new CancellationToken();

  constructor(
    readonly runId: string,
    private readonly shared: SharedState,
  ) {}

  now(): number {
    return this.shared.clock.now();
  }

  patched(_id: string): boolean {
    return true;
  }

  random(): number {
    return Math.random();
  }

  sleep(ms: number, _label: string, cancellation: CancellationToken): Promise<void> {
    return cancellation.within((timer) =>
      timer.wait((resolve) => {
        const clear = this.shared.clock.after(ms, resolve);
        timer.onCancel(clear);
        timer.onCancel(this.closed.onCancel(clear));
      }),
    );
  }

  compute<T>(_ctx: RunContext, _field: string, call: () => Computed<T>): Computed<T> {
    return call();
  }

  async call<Request, Result>(
    operation: Operation<Request, Result>,
    request: Request,
    { cancellation, driver }: CallOptions,
  ): Promise<AttemptResult<Result>> {
    cancellation.throwIfCancelled();
    const controller = new AbortController();
    const unlink = cancellation.onCancel(() => controller.abort());
    const invoke = this.shared.invokerFor(driver, request);
    const reply = await invoke(
      { v: 1, op: operation.name, request },
      { signal: controller.signal, storage: this.shared.storage },
    );
    unlink();
    if (cancellation.cancelled && !("result" in reply)) throw new Cancelled();
    return reply as AttemptResult<Result>;
  }

  async runChild(args: ChildArgs, { id, cancellation }: ChildOptions): Promise<ChildEnd> {
    const { shared } = this;
    const host = hostFor(shared, id);
    const child = register(shared, new ChildExecution(host, args, shared.workflow));
    const unlink = cancellation.onCancel(() => child.cancel());
    const result = await runAsChild(child);
    await child.outbox.flushed();
    host.closed.cancel();
    unlink();
    shared.executions.delete(id);
    return { result };
  }

  canLaunch(): boolean {
    return true;
  }

  async launch(launch: Launch, { workflow }: LaunchOptions): Promise<boolean> {
    const shared = workflow === undefined ? this.shared : { ...this.shared, workflow };
    const { id } = launch.run;
    if (shared.executions.has(id)) return false;
    const ended = runRoots(shared, launch.run, (root, position) => runLaunched(root, launch, { position }));
    void ended.then(() => shared.executions.delete(id));
    if (workflow !== undefined) shared.onDetached?.({ ended, cancel: () => shared.executions.get(id)?.cancel() });
    return true;
  }

  async send(runId: string, messages: RunMessage[]): Promise<boolean> {
    const target = this.shared.executions.get(runId);
    for (const message of messages) target?.receive(message);
    return target !== undefined;
  }

  settled(): Promise<void> {
    return this.shared.clock.nextTurn();
  }

  computeFullness(): number {
    return 0;
  }

  fullness(): number {
    return 0;
  }
}
