import type { EnvelopeMetadata } from "../../contracts/envelope.js";
import { type Answer, mismatch, type PendingGate, type Receipt } from "../../contracts/gates.js";
import type { Workflow } from "../../definition/workflow.js";
import { ProgressReporter } from "../children/progress-reporter.js";
import type { ChildArgs, ChildProgress, ParentMessage, RootMessage, RunMessage } from "../children/protocol.js";
import { Shard } from "../fan-out/shard.js";

import type { Host } from "../host.js";
import { Execution } from "./execution.js";

/** A workflow that does part of a run for its parent. It reports its progress to the parent, and its gates to the root. */
export class ChildExecution extends Execution {
  readonly lineage: readonly string[];
  readonly workflowId: string;
  readonly reporter: ProgressReporter;
  /** Present if the child's work is a range of a fan-out's items. */
  readonly shard?: Shard;

  constructor(
    host: Host,
    readonly args: ChildArgs,
    definition: Workflow | undefined,
  ) {
    super(host, args.run, definition);
    this.lineage = args.lineage;
    this.workflowId = args.site.sites[0]?.workflow ?? args.run.workflow;
    this.reporter = new ProgressReporter(this, args.hushed === true);
    this.observers.push(this.reporter);
    this.pause.set(args.paused === true);
    this.pause.hold(args.held === true);
    if (args.work.type === "items") this.shard = new Shard(this, args.work.range);
  }

  /** Nothing will happen, here or in a child, until a gate is answered or times out. */
  get parked(): boolean {
    return this.gated && !this.working;
  }

  /** What the parent is told, in reports and in the outcome. */
  progress(): ChildProgress {
    const { shard } = this;
    return {
      counts: shard && { ...shard.counts },
      latestFailure: shard?.latestFailure,
      ...this.totals.progress,
      parked: this.parked || undefined,
    };
  }

  override get metadata(): Readonly<EnvelopeMetadata> {
    return { items: this.shard && { ...this.shard.counts }, ...super.metadata };
  }

  openGates(): PendingGate[] {
    return this.gates.pending();
  }

  /** A child decides its own approvals, and passes events on to the root. */
  async submit(answer: Answer): Promise<Receipt> {
    const { kind } = answer;
    const fitting = this.openGates().filter((gate) =>
      kind === "approval" ? gate.kind === kind : !mismatch(gate, answer),
    );
    const step = answer.step ?? (kind === "suspend" || fitting.length === 1 ? fitting[0]?.step : undefined);
    if (kind === "suspend") {
      // Only the root knows which event ids it has seen, and only the root holds events that come early.
      this.tellRoot({ type: "forwarded", answer: { ...answer, step } });
      return { outcome: "held" };
    }
    if (this.pause.held && step !== undefined) {
      // This workflow may end with the upgrade, so the root keeps the decision.
      this.tellRoot({ type: "forwarded", answer: { ...answer, step } });
      await this.outbox.flushed();
      return { outcome: "held" };
    }
    const gate = step === undefined ? undefined : this.gates.at(step);
    const reason =
      step === undefined
        ? `${fitting.length} approvals are open in this child run, so give a "step"`
        : "the gate is not open in this child run";
    const receipt = gate === undefined ? this.gates.refuse({ kind, reason, step }) : await gate.answer(answer);
    // The sender's next look at the root should show what its answer did.
    await this.outbox.flushed();
    return receipt;
  }

  tellRoot(message: RootMessage): void {
    this.outbox.post(this.rootId, message);
  }

  tellParent(message: ParentMessage): void {
    this.outbox.post(this.lineage.at(-1) as string, message);
  }

  override receive(message: RunMessage): void {
    super.receive(message);
    if (message.type === "make_way") this.continuation.request();
    if (message.type !== "slots") return;
    this.shard?.window.give(message.slots);
    this.reporter.slotsReceived();
  }
}
