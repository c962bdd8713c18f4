import type { ItemCounts, LogEntry, Ref } from "../contracts/envelope.js";
import type { Failure, RunError } from "../contracts/errors.js";
import { defined } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import type { LogsAndArtifacts } from "../contracts/operations.js";
import { addSpend, noSpend, type Spend } from "../contracts/spend.js";
import { clip } from "../contracts/text.js";
import type { Encoded } from "../contracts/values.js";
import type { Bindings } from "../definition/step.js";
import type { Workflow } from "../definition/workflow.js";
import { BackgroundWork } from "./background.js";
import type { Read } from "./bindings.js";
import { BoundedList } from "./bounded-list.js";
import { CancellationToken } from "./cancellation.js";
import { Outbox } from "./children/outbox.js";
import type { ChildProgress, ChildResult, GateMessage, ParentMessage, Run, RunMessage } from "./children/protocol.js";
import { ProgressReporter } from "./children/reporter.js";
import type { LiveChild } from "./children/run-child.js";
import { addReports, type CompensationReport } from "./compensation.js";
import { Gates } from "./gates/gates.js";
import { GateRouter } from "./gates/router.js";
import { hearOfLaunch, type LaunchMessage } from "./graphs/launch.js";
import type { Host } from "./host.js";
import { JournalClient } from "./journal.js";
import { isoTime, Records } from "./records.js";
import type { Value } from "./value.js";

/** Workflow code must yield every few seconds, so this many steps in a row are followed by a pause. */
const STEPS_BETWEEN_PAUSES = 10_000;

/** Steps that leave no history still cost time on replay, so they too fill a workflow. */
const STEPS_IN_A_WORKFLOW = 100_000;

export interface Ending {
  status: "succeeded" | "failed" | "cancelled";
  at: number;
  error?: RunError;
  output?: Encoded;
}

/** The state of one workflow of a run: the root, or a child. Its envelope is computed from this. */
export class Execution {
  readonly startedAt: number;
  readonly cancellation = new CancellationToken();
  /** Never cancelled: for work that must go on while the steps around it stop. */
  readonly nonCancellable = new CancellationToken();
  readonly records = new Records();
  readonly logs = new BoundedList<LogEntry>(limits.logs);
  readonly artifacts = new BoundedList<Ref>(limits.refs);
  readonly evidence = new BoundedList<Ref>(limits.refs);
  readonly childRefs = new BoundedList<Ref>(limits.refs);
  readonly children = new Map<string, LiveChild>();
  readonly background = new BackgroundWork();
  readonly journal = new JournalClient(this);
  readonly gates = new Gates(this);
  readonly outbox: Outbox;
  /** Of a root. */
  readonly router?: GateRouter;
  /** Of a child. */
  readonly reporter?: ProgressReporter;
  /** The stored values that selectors have tried to read before they were loaded. */
  readonly misses: Value[] = [];
  /** The nested workflows whose definitions are known to be valid. */
  readonly checked = new WeakSet<object>();
  /** Added to the envelope's `metadata`. */
  readonly metadata: Record<string, unknown> = {};

  /** Of a root: the runs that it has launched, which may outlive it, and the graphs among them that have ended. */
  readonly detachedRuns: string[] = [];
  readonly settledGraphs = new Set<string>();

  /** What the host must still do once the work has ended. */
  beforeClose?: () => Promise<void>;
  /** Of a graph with very many children. */
  hushesChildren = false;
  /** The id of the workflow whose steps run here. */
  workflowId: string;
  /** Of a shard. */
  counts?: ItemCounts;
  /** The slots that came before the shard was ready for them. */
  earlySlots = 0;
  onSlots = (slots: number): void => {
    this.earlySlots += slots;
  };
  budgetStop?: Failure;
  compensation?: CompensationReport;
  cancelRequest?: { at: number };
  cancelReason?: string;
  /** Why the interpreter itself has cancelled the work. */
  abortedBy?: RunError;
  ending?: Ending;
  updatedAt: number;

  private spend?: Spend;
  private busy = 0;
  private steps = 0;
  private pause?: Promise<void>;

  constructor(
    readonly host: Host,
    readonly run: Run,
    /** The run's root workflow, if the worker has it. */
    readonly definition: Workflow | undefined,
    /** The ids of the workflows above this one, from the root down. */
    readonly lineage: readonly string[] = [],
  ) {
    this.startedAt = this.updatedAt = host.now();
    this.workflowId = run.workflow;
    this.outbox = new Outbox(host, (runId) => this.router?.receive({ type: "lost", runId, alone: true }));
    if (lineage.length === 0) this.router = new GateRouter(this);
    else this.reporter = new ProgressReporter(this);
  }

  get runBinding(): Bindings["run"] {
    const { id, startedAt, scheduledAt, options } = this.run;
    return defined({ id, startedAt, scheduledAt, cwd: options.cwd });
  }

  readonly read: Read = (value, how = "read") => {
    if (value === undefined || value.readable) return value?.[how]();
    this.misses.push(value);
    throw new Error("this value is being loaded from storage; the selector will run again");
  };

  cancel(): void {
    if (this.ending !== undefined) return;
    this.cancelRequest ??= { at: this.host.now() };
    this.cancellation.cancel();
    this.changed();
  }

  /** Stops all work, and fails with `error`. */
  abort(error: RunError): void {
    if (!this.cancellation.cancelled) this.abortedBy = error;
    this.cancellation.cancel();
  }

  changed(): void {
    this.updatedAt = this.host.now();
    this.reporter?.checkParked();
    this.host.changed?.();
  }

  log(level: LogEntry["level"], message: string, step?: string): void {
    this.updatedAt = this.host.now();
    this.logs.push(defined({ level, message: clip(message, 2_000), at: isoTime(this.updatedAt), step }));
  }

  /** Keeps what an attempt of the step at `path` has logged and produced. */
  addLogsAndArtifacts(path: string, { logs = [], artifacts = [] }: LogsAndArtifacts): void {
    for (const entry of logs) this.logs.push({ ...entry, step: path });
    for (const ref of artifacts) this.artifacts.push(ref);
  }

  addSpend(spend: Spend): void {
    this.spend = addSpend(this.spend ?? noSpend(), spend);
    this.reporter?.progressed();
  }

  /** Counts a step, and gives the pause that it must wait out, if one is due. */
  pace(): Promise<void> | undefined {
    this.updatedAt = this.host.now();
    if (++this.steps % STEPS_BETWEEN_PAUSES === 0) {
      this.pause ??= this.busyWith(this.host.sleep(0, "yield", this.nonCancellable)).then(() => {
        this.pause = undefined;
      });
    }
    return this.pause;
  }

  fullness(): number {
    return Math.max(this.host.fullness(), this.steps / STEPS_IN_A_WORKFLOW);
  }

  /** Counts a call or a timer as work under way, for as long as it takes. */
  async busyWith<T>(work: Promise<T>): Promise<T> {
    if (this.busy++ === 0) this.reporter?.checkParked();
    try {
      return await work;
    } finally {
      if (--this.busy === 0) this.reporter?.checkParked();
    }
  }

  /** Some gate is open here, or some child is parked. */
  get gated(): boolean {
    return (
      this.gates.size > 0 ||
      (this.children.size > 0 && [...this.children.values()].some(({ progress }) => progress.parked))
    );
  }

  /** Something other than a gate is under way, here or below. */
  get working(): boolean {
    return this.busy > 0 || [...this.children.values()].some(({ progress }) => !progress.parked);
  }

  /** Nothing will happen, here or below, until a gate is answered or times out. */
  get parked(): boolean {
    return this.gated && !this.working;
  }

  /** This workflow's totals, with what its open children have reported. */
  progress(): ChildProgress {
    let { spend } = this;
    for (const { progress } of this.children.values()) {
      if (progress.spend !== undefined) spend = addSpend(spend ?? noSpend(), progress.spend);
    }
    return {
      counts: this.counts && { ...this.counts },
      spend,
      parked: this.parked || undefined,
      budgetStop: this.budgetStop,
    };
  }

  adoptProgress({ spend, budgetStop }: ChildProgress): void {
    if (spend !== undefined) this.addSpend(spend);
    this.budgetStop ??= budgetStop;
  }

  /** Takes over what a child that has closed leaves behind. */
  adopt({ logs, artifact_refs, evidence_refs, metadata: { omitted }, outcome }: ChildResult): void {
    this.logs.adopt(logs, omitted?.logs);
    this.artifacts.adopt(artifact_refs, omitted?.artifact_refs);
    this.evidence.adopt(evidence_refs, omitted?.evidence_refs);
    this.adoptProgress(outcome.progress);
    if (outcome.compensation !== undefined) this.compensation = addReports(this.compensation, outcome.compensation);
  }

  tellRoot(message: GateMessage | LaunchMessage): void {
    if (this.router !== undefined) this.receive(message);
    else this.outbox.post(this.run.id, message);
  }

  tellParent(message: ParentMessage): void {
    const parentId = this.lineage.at(-1);
    if (parentId !== undefined) this.outbox.post(parentId, message);
  }

  receive(message: RunMessage): void {
    this.updatedAt = this.host.now();
    if (message.type === "slots") {
      this.onSlots(message.slots);
      this.reporter?.takenForWorking();
    } else if (message.type === "answer") void this.gates.answerRouted(message);
    else if (message.type === "launched" || message.type === "graph") hearOfLaunch(this, message);
    else if (!("from" in message)) this.router?.receive(message);
    else {
      const child = this.children.get(message.from);
      if (child === undefined) return;
      if (message.type === "result") child.result = message.result;
      if (message.type === "progress") {
        child.progress = message.progress;
        this.reporter?.progressed();
        this.reporter?.checkParked();
      }
      child.onMessage?.(message);
    }
  }
}
