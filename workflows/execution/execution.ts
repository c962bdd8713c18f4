import type { EnvelopeMetadata, LogEntry, Ref } from "../../contracts/envelope.js";
import type { RunError } from "../../contracts/errors.js";
import { type Answer, type PendingGate, type Receipt, readAnswer } from "../../contracts/gates.js";
import { defined } from "../../contracts/json.js";
import { clip } from "../../contracts/text.js";
import type { Encoded } from "../../contracts/values.js";
import type { Workflow } from "../../definition/workflow.js";
import { CappedCalls } from "../agents/cap-approval.js";
import { BindingReader } from "../bindings.js";
import { CancellationToken } from "../cancellation.js";
import { Continuation } from "../checkpoints/continuation.js";
import { OpenChildren } from "../children/open-children.js";
import { Outbox } from "../children/outbox.js";
import type { RootMessage, Run, RunMessage } from "../children/protocol.js";
import { dispatch } from "../dispatch.js";
import { Follower } from "../follow/follower.js";
import { Gates, type SavedGates } from "../gates/gates.js";
import type { Host } from "../host.js";
import { JournalClient } from "../journal.js";
import { runFinally } from "../run-finally.js";
import { Planner } from "../upgrade/planner.js";
import { UnderWay } from "../upgrade/under-way.js";
import { BackgroundWork } from "./background-work.js";
import type { Excerpt } from "./bounded-list.js";
import type { Observer } from "./observer.js";
import { Pacer } from "./pacer.js";
import { Pause } from "./pause.js";
import { Permits } from "./permits.js";
import { isoTime, Records, type SavedRecords } from "./records.js";
import { type SavedTotals, Totals } from "./totals.js";

export interface Ending {
  status: "succeeded" | "failed" | "cancelled" | "skipped";
  error?: RunError;
  output?: Encoded;
}

/** How far a workflow is on its way to closing. Each field is absent until that has happened. */
interface Lifecycle {
  updatedAt: number;
  cancelRequestedAt?: number;
  cancelReason?: string;
  /** Why the interpreter itself has cancelled the work. */
  abortedBy?: RunError;
  ending?: Ending & { at: number };
}

/** What a checkpoint holds of an {@link Execution}. */
export interface SavedExecution {
  startedAt: number;
  cancelReason?: string;
  metadata: EnvelopeMetadata;
  records: SavedRecords;
  totals: SavedTotals;
  children: Excerpt<Ref>;
  gates: SavedGates;
  /** The paths under which inherited compensations have run. */
  undone?: string[];
}

/**
 * The state of one Temporal workflow of a run.
 *
 * A run is a tree of workflows. The root is the one that a client starts, and the children take subworkflows, the
 * items of maps, and whatever else would make one history too long. The same interpreter runs in all of them, and
 * each has one `Execution`, from which `projectEnvelope` computes its envelope. This class has what every workflow
 * needs. `RootExecution` and `ChildExecution` add what only a root, or only a child, does.
 */
export abstract class Execution {
  /** The ids of the workflows above this one, from the root down. */
  abstract readonly lineage: readonly string[];
  /** The id of the user's workflow whose steps run here. */
  abstract readonly workflowId: string;

  /** When the workflow's first history started. */
  startedAt: number;
  readonly cancellation = new CancellationToken();
  /** A token that is never cancelled, for work that must go on while the steps around it stop. */
  readonly nonCancellable = new CancellationToken();
  readonly records = new Records(this);
  readonly totals = new Totals(this);
  readonly gates = new Gates(this);
  readonly children = new OpenChildren(this);
  readonly outbox = new Outbox(this);
  readonly journal = new JournalClient(this);
  readonly permits = new Permits(this);
  readonly cappedCalls = new CappedCalls(this);
  readonly pacer = new Pacer(this);
  readonly pause = new Pause(this);
  readonly continuation = new Continuation(this);
  readonly underWay = new UnderWay();
  /** Present if the run follows a journal. */
  readonly follower?: Follower;
  /** Present if the run is only being planned. */
  readonly planner?: Planner;
  readonly background = new BackgroundWork();
  readonly observers: Observer[] = [];
  /** The nested workflows whose definitions are known to be valid. */
  readonly checked = new WeakSet<object>();
  readonly bindings = new BindingReader(this);
  /** Steps contain steps, so `run-step.ts` reaches the table of kinds through this, and not by a circular import. */
  readonly dispatch = dispatch;
  /** So does `compensation.ts` reach this. */
  readonly runFinally = runFinally;
  /** A step that has a compensation has started here, or in a child that has closed. */
  undoable = false;
  /** A selector has drawn a random number here, and so all now draw theirs from the run's seed. */
  seedsSelectors = false;
  /** A root is waiting out its `debounce`, or waiting for a place under its `concurrency`. */
  queued = false;

  private readonly state: Lifecycle;
  private readonly extraMetadata: EnvelopeMetadata = {};
  /** How many calls and timers are under way. */
  private busy = 0;
  /** How many have begun. */
  private begun = 0;

  constructor(
    readonly host: Host,
    readonly run: Run,
    /** The run's root workflow, if the worker has it. */
    readonly definition: Workflow | undefined,
  ) {
    this.startedAt = host.now();
    this.state = { updatedAt: this.startedAt };
    this.follower = run.follows && new Follower(this, run.follows);
    this.planner = run.plan && new Planner(run.plan.journal);
  }

  /** The gates that this workflow's envelope lists. */
  abstract openGates(): PendingGate[];
  /** Finds the gate for an answer that a client has sent to this workflow. */
  protected abstract submit(answer: Answer): Promise<Receipt>;
  abstract tellRoot(message: RootMessage): void;

  get isRoot(): boolean {
    return this.lineage.length === 0;
  }

  /** The workflow id of the run's root. In a plan it is not the run's id. */
  get rootId(): string {
    return this.lineage[0] ?? this.host.runId;
  }

  /** Changes whenever a step, a call or a gate begins or ends here. */
  get revision(): number {
    return this.records.events + this.gates.events + 2 * this.begun - this.busy;
  }

  /** Nothing is under way here but sleeps, gates, children and waits for permits. */
  get atRest(): boolean {
    const waits = this.underWay.sleeps.size + this.underWay.queuedCalls + this.permits.waiting;
    return this.busy === waits && this.background.idle && this.outbox.empty && !this.continuation.underWay;
  }

  get lifecycle(): Readonly<Lifecycle> {
    return this.state;
  }

  /** What the envelope's `metadata` has beside the usual fields. */
  get metadata(): Readonly<EnvelopeMetadata> {
    return this.extraMetadata;
  }

  /** Some gate is open here, some call waits for the root's approval of a higher cap, or some child is parked. */
  get gated(): boolean {
    return this.gates.size > 0 || this.cappedCalls.any || this.children.some("parked");
  }

  /** Something other than a gate is under way, here or in a child. */
  get working(): boolean {
    return this.busy > 0 || this.children.some("working");
  }

  /** Tells every observer of an event that has no details. */
  notify(event: "statusChanged" | "workChanged" | "totalsChanged"): void {
    if (event === "statusChanged") this.touch();
    for (const observer of this.observers) observer[event]?.();
  }

  /** Moves the envelope's `updated_at` to now. */
  touch(): void {
    this.state.updatedAt = this.host.now();
  }

  log(level: LogEntry["level"], message: string, step?: string): void {
    this.touch();
    this.totals.logs.push(defined({ level, message: clip(message, 2_000), at: isoTime(this.state.updatedAt), step }));
  }

  setMetadata(key: string, value: unknown): void {
    this.extraMetadata[key] = value;
  }

  /** Counts a call or a timer as work under way, for as long as it takes. */
  async busyWith<T>(work: Promise<T>, path?: string): Promise<T> {
    if (path) this.underWay.calls.set(work, path);
    this.begun++;
    if (this.busy++ === 0) this.notify("workChanged");
    try {
      return await work;
    } finally {
      this.underWay.calls.delete(work);
      if (--this.busy === 0) this.notify("workChanged");
    }
  }

  /** Calls `fire` after `ms`, unless the token is cancelled first. */
  setTimer(ms: number, label: string, token: CancellationToken, fire: () => void): void {
    this.host.sleep(ms, label, token).then(fire, () => {});
  }

  /** Takes a message from another workflow of the run, or from this one. Each role takes more kinds. */
  receive(message: RunMessage): void {
    this.touch();
    if (message.type === "answer") void this.gates.answerRouted(message);
    else if (message.type === "verdict") this.permits.receive(message);
    else if (message.type === "pause") this.pause.set(message.paused);
    else if (message.type === "hold") this.pause.hold(message.held);
    else if (message.type === "cap") this.cappedCalls.receive(message);
    else if ("from" in message) this.children.receive(message);
  }

  /** Takes the answer to a gate that a client has sent. Whatever it is, it never fails the run. */
  async receiveAnswer(kind: Answer["kind"], raw: unknown, vouching?: unknown): Promise<Receipt> {
    const read = readAnswer(kind, raw, vouching);
    if (read.problem !== undefined) return this.gates.refuse({ kind, reason: `it is malformed: ${read.problem}` });
    return this.submit(read.value);
  }

  /** Goes on with what an upgrade's hold has put off. */
  released(): void {
    this.continuation.consider();
  }

  /** Notes why a cancellation is asked for. On Temporal the reason arrives apart from the request. */
  setCancelReason(reason: unknown): void {
    if (typeof reason === "string") this.state.cancelReason = clip(reason, 1_000);
  }

  cancel(): void {
    if (this.state.ending !== undefined) return;
    this.state.cancelRequestedAt ??= this.host.now();
    this.cancellation.cancel();
    this.pause.end();
    this.notify("statusChanged");
  }

  /** Stops all work, so that the workflow fails with `error`. */
  abort(error: RunError): void {
    if (!this.cancellation.cancelled) this.state.abortedBy = error;
    this.cancellation.cancel();
    this.pause.end();
  }

  save(): SavedExecution {
    return {
      startedAt: this.startedAt,
      cancelReason: this.state.cancelReason,
      metadata: this.extraMetadata,
      records: this.records.save(),
      totals: this.totals.save(),
      children: this.children.refs.project(),
      gates: this.gates.save(),
      undone: this.follower?.undone,
    };
  }

  /** Takes over from the history before this one. Call it before any message or answer is received. */
  restore({ startedAt, cancelReason, metadata, records, totals, children, gates, undone = [] }: SavedExecution): void {
    this.startedAt = startedAt;
    this.state.cancelReason = cancelReason;
    Object.assign(this.extraMetadata, metadata);
    this.records.restore(records);
    this.totals.restore(totals);
    this.children.refs.adopt(children.entries, children.omitted);
    this.gates.restore(gates);
    for (const path of undone) this.follower?.undone.push(path);
  }

  /** Sets the ending, after which the envelope is final. */
  end(ending: Ending): void {
    this.state.ending = { ...ending, at: this.host.now() };
    for (const observer of this.observers) observer.ended?.(ending);
  }
}
