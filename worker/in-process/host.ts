import type { Invoke } from "../../activities/handler.js";
import { Cancelled } from "../../contracts/errors.js";
import type { AttemptResult, Operation } from "../../contracts/operations.js";
import type { Workflow } from "../../definition/workflow.js";
import type { Storage } from "../../storage/storage.js";
import type { CancellationToken } from "../../workflows/cancellation.js";
import type { ChildArgs, RunMessage } from "../../workflows/children/protocol.js";
import { runAsChild } from "../../workflows/children/run-as-child.js";
import { Execution } from "../../workflows/execution.js";
import type { Launch } from "../../workflows/graphs/launch.js";
import { runLaunched } from "../../workflows/graphs/run-launched.js";
import type { CallOptions, ChildEnd, ChildOptions, Host } from "../../workflows/host.js";
import type { Clock } from "./clock.js";

/** What the hosts of one run share. */
export interface World extends Pick<Host, "ask" | "stepStarted" | "stepSucceeded"> {
  workflow: Workflow;
  clock: Clock;
  storage: Storage;
  /** Runs an operation. `driver` is the one that a tool's call was routed to. */
  invokerFor(driver: CallOptions["driver"], request: unknown): Invoke;
  /** The workflows of the run that are open, by id. */
  executions: Map<string, Execution>;
}

/** Runs a workflow in this process. Children are executions beside it, so both hosts take the same paths. */
export class InProcessHost implements Host {
  readonly replay = {};
  readonly ask: Host["ask"];
  readonly stepStarted: Host["stepStarted"];
  readonly stepSucceeded: Host["stepSucceeded"];

  constructor(
    readonly runId: string,
    private readonly world: World,
  ) {
    ({ ask: this.ask, stepStarted: this.stepStarted, stepSucceeded: this.stepSucceeded } = world);
  }

  now(): number {
    return this.world.clock.now();
  }

  random(): number {
    return Math.random();
  }

  sleep(ms: number, _label: string, cancellation: CancellationToken): Promise<void> {
    return cancellation.within((timer) =>
      timer.wait((resolve) => void timer.onCancel(this.world.clock.after(ms, resolve))),
    );
  }

  async call<Request, Result>(
    operation: Operation<Request, Result>,
    request: Request,
    { cancellation, driver }: CallOptions,
  ): Promise<AttemptResult<Result>> {
    cancellation.throwIfCancelled();
    const controller = new AbortController();
    const unlink = cancellation.onCancel(() => controller.abort());
    const invoke = this.world.invokerFor(driver, request);
    const reply = await invoke(
      { v: 1, op: operation.name, request },
      { signal: controller.signal, storage: this.world.storage },
    );
    unlink();
    if (cancellation.cancelled && !("result" in reply)) throw new Cancelled();
    return reply as AttemptResult<Result>;
  }

  async runChild(args: ChildArgs, { id, cancellation }: ChildOptions): Promise<ChildEnd> {
    const { world } = this;
    const child = new Execution(new InProcessHost(id, world), args.run, world.workflow, args.lineage);
    world.executions.set(id, child);
    const unlink = cancellation.onCancel(() => child.cancel());
    const result = await runAsChild(child, args);
    await child.outbox.flushed();
    unlink();
    world.executions.delete(id);
    return { result };
  }

  async launch(launch: Launch): Promise<boolean> {
    const { world } = this;
    const { id } = launch.run;
    if (world.executions.has(id)) return false;
    const root = new Execution(new InProcessHost(id, world), launch.run, world.workflow);
    world.executions.set(id, root);
    void runLaunched(root, launch).then(() => world.executions.delete(id));
    return true;
  }

  async send(runId: string, messages: RunMessage[]): Promise<boolean> {
    const target = this.world.executions.get(runId);
    for (const message of messages) target?.receive(message);
    return target !== undefined;
  }

  settled(): Promise<void> {
    return this.world.clock.nextTurn();
  }

  fullness(): number {
    return 0;
  }
}
