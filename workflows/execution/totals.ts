import type { LogEntry, Ref } from "../../contracts/envelope.js";
import type { Failure } from "../../contracts/errors.js";
import { limits } from "../../contracts/limits.js";
import type { LogsAndArtifacts } from "../../contracts/operations.js";
import { addSpend, noSpend, type Spend } from "../../contracts/spend.js";
import { addCompensation, type CompensationReport } from "../../contracts/undo.js";
import type { Gathered } from "../../contracts/upgrade.js";
import type { ChildProgress, ChildResult } from "../children/protocol.js";
import { BoundedList, type Excerpt } from "./bounded-list.js";
import type { Execution } from "./execution.js";

export interface SavedTotals {
  logs: Excerpt<LogEntry>;
  artifacts: Excerpt<Ref>;
  evidence: Excerpt<Ref>;
  progress: ChildProgress;
  compensation?: CompensationReport;
}

/** What a workflow gathers for its envelope and, if it is a child, hands to its parent as it closes. */
export class Totals {
  readonly logs = new BoundedList<LogEntry>(limits.logs);
  readonly artifacts = new BoundedList<Ref>(limits.refs);
  readonly evidence = new BoundedList<Ref>(limits.refs);
  #spend?: Spend;
  #budgetStop?: Failure;
  #compensation?: CompensationReport;

  constructor(private readonly execution: Execution) {}

  get compensation(): CompensationReport | undefined {
    return this.#compensation;
  }

  /** The totals that a child reports while it runs. They include what its own open children have reported. */
  get progress(): ChildProgress {
    let spend = this.#spend;
    for (const child of this.execution.children.progress()) {
      if (child.spend !== undefined) spend = addSpend(spend ?? noSpend(), child.spend);
    }
    return { spend, budgetStop: this.#budgetStop };
  }

  /** Like {@link progress}, without the open children. */
  get own(): ChildProgress {
    return { spend: this.#spend, budgetStop: this.#budgetStop };
  }

  /** Returns what the parent would have been handed, for an upgrade that is about to end this workflow. */
  gathered(): Gathered {
    const { logs, artifacts, evidence, compensation } = this.save();
    return { logs: logs.entries, artifacts: artifacts.entries, evidence: evidence.entries, compensation, ...this.own };
  }

  addGathered({ logs, artifacts, evidence, compensation, ...progress }: Gathered): void {
    this.logs.adopt(logs);
    this.artifacts.adopt(artifacts);
    this.evidence.adopt(evidence);
    this.add(progress);
    if (compensation !== undefined) this.addCompensation(compensation);
  }

  /** Keeps what an attempt of the step at `path` has logged and produced. */
  addLogsAndArtifacts(path: string, { logs = [], artifacts = [] }: LogsAndArtifacts): void {
    for (const entry of logs) this.logs.push({ ...entry, step: path });
    for (const ref of artifacts) this.artifacts.push(ref);
  }

  /** Adds a cost, and notes the first time that a fan-out stops at the run's cap. */
  add({ spend, budgetStop }: ChildProgress): void {
    this.#budgetStop ??= budgetStop;
    if (spend === undefined) return;
    this.#spend = addSpend(this.#spend ?? noSpend(), spend);
    this.execution.notify("totalsChanged");
  }

  addCompensation(report: Partial<CompensationReport>): void {
    this.#compensation = addCompensation(this.#compensation, report);
  }

  save(): SavedTotals {
    const { logs, artifacts, evidence, progress, compensation } = this;
    return {
      logs: logs.project(),
      artifacts: artifacts.project(),
      evidence: evidence.project(),
      progress,
      compensation,
    };
  }

  restore({ logs, artifacts, evidence, progress, compensation }: SavedTotals): void {
    this.logs.adopt(logs.entries, logs.omitted);
    this.artifacts.adopt(artifacts.entries, artifacts.omitted);
    this.evidence.adopt(evidence.entries, evidence.omitted);
    this.add(progress);
    this.#compensation = compensation;
  }

  /** Adds all that a closed child has gathered. */
  addChild({ logs, artifact_refs, evidence_refs, metadata: { omitted }, outcome }: ChildResult): void {
    this.logs.adopt(logs, omitted?.logs);
    this.artifacts.adopt(artifact_refs, omitted?.artifact_refs);
    this.evidence.adopt(evidence_refs, omitted?.evidence_refs);
    this.add(outcome.progress);
    if (outcome.compensation !== undefined) this.addCompensation(outcome.compensation);
  }
}
