// Runs new code over one past run, with the interpreter that every run has, on a host that answers its lookups.
//
// A recorded step ends at the time at which it ended before, on a virtual clock. A step with other inputs ends the rerun at
// once. One with no record waits, since the old run may have been cut short there too: see cuts.ts. The rerun has diverged
// if nothing is left that could cut it short.
import type { Invoke } from "../../activities/handler.js";
import { type Ended, endedAs, type PastRun, type PastStep } from "../../contracts/backtest.js";
import { Cancelled, type Failure, RunError } from "../../contracts/errors.js";
import type { Followed } from "../../contracts/follow.js";
import { SEEDED_SELECTORS, type Sought } from "../../contracts/journal.js";
import type { Json } from "../../contracts/json.js";
import type { AttemptResult, Invocation, Operation } from "../../contracts/operations.js";
import { isWithin } from "../../contracts/paths.js";
import type { Workflow } from "../../definition/workflow.js";
import type { Storage } from "../../storage/storage.js";
import { type RunContext, rootContext } from "../../workflows/context.js";
import type { Execution } from "../../workflows/execution/execution.js";
import type { Observer } from "../../workflows/execution/observer.js";
import { type CallOptions, type Computed, type Cut, isThenable } from "../../workflows/host.js";
import { projectEnvelope } from "../../workflows/project-envelope.js";
import type { Config } from "../config.js";
import { wireHandlers } from "../handlers.js";
import { createRoot, InProcessHost, type SharedState } from "../in-process/host.js";
import { memorySemaphores } from "../in-process/semaphores.js";
import { VirtualClock } from "../in-process/virtual-clock.js";
import { Cuts, type HeldCut } from "./cuts.js";
import { LiveAgents } from "./live-agents.js";
import { harmlessOnly, type LiveBudget } from "./operations.js";
import { callerOf, RecordedSteps } from "./recorded-steps.js";
import type { Start } from "./start.js";

/** A step that has no recorded result for its inputs. */
export interface Divergence {
  step: string;
  kind?: string;
  inputs?: Json;
  /** What the old run had there. */
  recorded?: PastStep;
  /** Why, if it is not only that. */
  reason?: string;
}

/** A step that waits because it has no record. */
interface Waiting extends Divergence {
  /** The cut that has ended the wait is one that the old run had. */
  excused?: boolean;
  /** Present until the wait ends, in an agent step that may be asked. */
  ask?(): void;
  fail?(error: RunError): void;
}

export interface RerunOptions {
  workflow: Workflow;
  config: Config;
  /** It is written to, so it must be a scratch one. */
  storage: Storage;
  budget?: LiveBudget;
  /** Once it aborts, the rerun throws, and asks no model anything more. */
  signal?: AbortSignal;
}

const never = <T>(): Promise<T> => new Promise(() => {});

class BacktestHost extends InProcessHost {
  constructor(
    runId: string,
    shared: SharedState,
    private readonly rerun: Rerun,
  ) {
    super(runId, shared);
  }

  follow(ctx: RunContext, sought: Sought, kind?: string): Promise<Followed> {
    return this.rerun.lookUp(ctx, sought, kind);
  }

  beforeCut(ctx: RunContext, cut: Cut): Promise<void> {
    return this.rerun.cuts.hold(ctx, cut);
  }

  override patched(id: string): boolean {
    if (id === SEEDED_SELECTORS && !this.rerun.past.seeded) this.rerun.unrecorded.add("its selectors' random numbers");
    return true;
  }

  /** A function that waits must not be taken for a run that is at rest. */
  override compute<T>(_ctx: RunContext, _field: string, call: () => Computed<T>): Computed<T> {
    const given = call();
    return isThenable(given) ? this.rerun.clock.hold(async () => given) : given;
  }

  override async call<Request, Result>(
    { name: op }: Operation<Request, Result>,
    request: Request,
    { path, cancellation }: CallOptions,
  ): Promise<AttemptResult<Result>> {
    cancellation.throwIfCancelled();
    return (await this.rerun.serve({ v: 1, op, request }, path)) as AttemptResult<Result>;
  }

  /** Only a graph that starts its workflow again comes here. That run is tested by itself. */
  override async launch(): Promise<boolean> {
    return true;
  }
}

export class Rerun {
  readonly clock: VirtualClock;
  readonly steps: RecordedSteps;
  readonly cuts: Cuts;
  readonly live?: LiveAgents;
  readonly unrecorded: Set<string>;
  /** Every step that has waited, whether or not it still does. */
  readonly waited: Waiting[] = [];
  private readonly waiting = new Set<Waiting>();
  private readonly executions = new Map<string, Execution>();
  private readonly operations = new Set<Promise<unknown>>();
  private readonly closed = new AbortController();
  private readonly invoke: ReturnType<typeof harmlessOnly>;
  private finish: (end: Ended | Divergence | RunError) => void = () => {};

  constructor(
    readonly past: PastRun,
    private readonly options: RerunOptions,
  ) {
    const { config, storage, budget } = options;
    this.clock = new VirtualClock(Date.parse(past.startedAt));
    this.steps = new RecordedSteps(past, storage);
    this.cuts = new Cuts(past, this.steps);
    this.live = budget && new LiveAgents(past, budget);
    this.unrecorded = new Set(past.unrecorded);
    const semaphores = memorySemaphores(storage, this.clock, (id, message) =>
      this.executions.get(id)?.receive(message),
    );
    const services = { config, semaphores, drivers: new Map(), ledgers: budget?.ledgers, closed: this.closed.signal };
    this.invoke = harmlessOnly(past, wireHandlers(services), budget !== undefined);
  }

  /** Returns how the new code ends the run, or where it diverges. It throws if a stored value cannot be read. */
  async run({ run, work }: Start): Promise<Ended | Divergence> {
    const { past, clock, executions } = this;
    const { workflow, storage, signal } = this.options;
    signal?.throwIfAborted();
    const shared: SharedState = {
      ...{ workflow, clock, storage, executions, observer: this.observer() },
      invokerFor: (): Invoke => never,
      createHost: (runId) => new BacktestHost(runId, shared, this),
    };
    const root = createRoot(shared, run);
    const ctx = rootContext(root);
    if (past.ended.status === "cancelled") this.cuts.holdOutside(ctx, () => root.cancel());

    const end = await new Promise<Ended | Divergence | RunError>((resolve, reject) => {
      this.finish = (given) => {
        resolve(given);
        this.closed.abort();
      };
      const stop = (): void => this.finish(new RunError("interrupted", "the backtest was stopped"));
      signal?.addEventListener("abort", stop, { signal: this.closed.signal });
      this.awaitRest();
      work(root).then(() => this.finish(endedAs(projectEnvelope(root))), reject);
    });
    // A model call that is under way is stopped, and its cost still counts.
    await Promise.all(this.operations);
    if (RunError.is(end)) throw end;
    return end;
  }

  async lookUp(ctx: RunContext, sought: Sought, kind?: string): Promise<Followed> {
    if (this.closed.signal.aborted) return never();
    const { step, inputs } = sought;
    if (kind === undefined) return this.markAt(sought);
    // An item that a retry took over as failed has no steps to walk. Any other is walked, as a step that holds others is.
    if (kind === "item") return this.steps.at(step)?.inherited ? this.markAt(sought) : {};
    if (inputs === null) return {};

    const caller = this.live && callerOf(step, this.live.paths);
    const candidates = caller === undefined ? [step] : this.steps.callsLike(step, caller).map(([key]) => key);
    const isStale = kind === "agent" && this.live?.hasChangedThread(inputs) === true;
    const found = isStale ? undefined : await this.clock.hold(() => this.firstMatch(candidates, sought));
    const recorded = this.steps.reach(found ?? candidates[0] ?? step, kind);
    if (found !== undefined && recorded?.entry !== undefined) {
      if (kind === "agent") this.live?.reused(step, found);
      await new Promise<void>((resolve) => this.clock.after(recorded.at - this.clock.now(), resolve));
      await this.cuts.beforeOutcome(ctx, recorded);
      return { entry: recorded.entry };
    }

    const divergence = { step, kind, inputs, recorded };
    const ask = kind === "agent" && this.live !== undefined ? () => this.live?.ask(step, recorded) : undefined;
    if (caller === undefined && (recorded === undefined || found !== undefined))
      return this.wait(ctx, divergence, recorded === undefined ? ask : undefined);
    if (ask === undefined) return this.diverge(divergence);
    ask();
    return {};
  }

  async serve(invocation: Invocation, path: string): Promise<AttemptResult<unknown>> {
    const { signal } = this.closed;
    if (signal.aborted) return never();
    const serving = this.clock.hold(async () => {
      const context = { signal, storage: this.options.storage };
      const reply = this.live?.serve(invocation, path) ?? (await this.invoke(invocation, context));
      const refused = "refused" in reply ? reply.refused : this.live?.check(invocation, reply);
      if (refused !== undefined) this.finish({ step: path, reason: refused });
      else if ("fault" in reply && /^(storage|encryption)_/.test(reply.fault.code))
        this.finish(RunError.from(reply.fault));
      return reply as AttemptResult<unknown>;
    });
    this.operations.add(serving);
    const reply = await serving;
    this.operations.delete(serving);
    return signal.aborted ? never() : reply;
  }

  private async firstMatch(keys: string[], sought: Sought): Promise<string | undefined> {
    for (const key of keys) {
      const recorded = this.steps.at(key);
      if (recorded !== undefined && (await this.steps.matches(recorded, sought))) return key;
    }
    return undefined;
  }

  /** A race's branches all run, since the losers had calls and compensations too. Its winner is kept by its cuts. */
  private async markAt(sought: Sought): Promise<Followed> {
    const { step: key } = sought;
    if (key.endsWith("/#winner")) return {};
    const recorded = this.steps.at(key);
    if (recorded !== undefined && (await this.clock.hold(() => this.steps.matches(recorded, sought))))
      return { entry: recorded.entry };
    if (/\/#now:[^/]*$/.test(key)) this.unrecorded.add("the time that a selector reads");
    if (/\]#\d+$/.test(key) && recorded === undefined) this.unrecorded.add("the time or the random numbers of a body");
    return {};
  }

  private async wait({ cancellation }: RunContext, divergence: Divergence, ask?: () => void): Promise<Followed> {
    if (cancellation.cancelled) throw new Cancelled();
    const waiting: Waiting = { ...divergence };
    this.waited.push(waiting);
    this.waiting.add(waiting);
    try {
      await cancellation.wait<void>((resolve, reject) => {
        waiting.ask = ask && resolve;
        waiting.fail = reject;
      });
    } finally {
      this.waiting.delete(waiting);
    }
    this.waited.splice(this.waited.indexOf(waiting), 1);
    ask?.();
    return {};
  }

  private diverge<T>(divergence: Divergence): Promise<T> {
    this.finish(divergence);
    return never();
  }

  private awaitRest(): void {
    this.clock.after(Infinity, () => {
      if (this.closed.signal.aborted) return;
      this.goOn();
      this.awaitRest();
    });
  }

  /** Decides what happens next, now that nothing would happen by itself. */
  private goOn(): void {
    const waiting = [...this.waiting];
    const agents = waiting.filter(({ ask }) => ask);
    const inserted = this.steps.firstInserted(agents);
    if (inserted !== undefined) return inserted.ask?.();
    if (this.cuts.resumeCapped()) return;
    const cut = this.cuts.takeNext();
    if (cut !== undefined) return this.release(cut);
    if (this.cuts.resumeOverdue() || this.skipAtCap(waiting)) return;
    if (this.past.ended.status === "interrupted") {
      for (const each of waiting) each.excused = true;
      return this.finish(this.past.ended);
    }
    if (agents.length > 0) return agents[0]?.ask?.();
    const first = waiting.find(({ recorded }) => recorded === undefined) ?? waiting[0];
    this.finish(first ?? { step: "", reason: "it waits for something that the old run did not record" });
  }

  /** Has the items that the old run skipped at its cap meet that too. Returns whether there were any. */
  private skipAtCap(waiting: Waiting[]): boolean {
    const failureOf = this.steps.skippedAtCap();
    const skipped = waiting.filter(({ step }) => failureOf(step) !== undefined);
    for (const each of skipped) {
      each.excused = true;
      each.fail?.(RunError.from(failureOf(each.step) as Failure));
    }
    return skipped.length > 0;
  }

  private release({ ctx, recorded, release }: HeldCut): void {
    for (const each of this.waiting) if (isWithin(each.step, ctx.path)) each.excused = recorded;
    release();
  }

  private observer(): Observer {
    return {
      gateOpened: ({ pending }) => this.finish({ step: pending.step, reason: "it would wait for an answer" }),
      recordChanged: (record) => record.error && this.live?.ended(record),
      stepSucceeded: async (ctx, output) => {
        this.live?.ended(ctx.record, output.encoded.wire);
        await this.cuts.afterStep(ctx);
      },
    };
  }
}
