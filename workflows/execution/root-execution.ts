import type { EnvelopeMetadata } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { Answer, PendingGate, Receipt } from "../../contracts/gates.js";
import { defined } from "../../contracts/json.js";
import { isWithin } from "../../contracts/paths.js";
import { readRunOptions } from "../../contracts/run-options.js";
import { NANO_PER_USD } from "../../contracts/spend.js";
import type { Tags } from "../../contracts/tags.js";
import type { StandingClaim } from "../../contracts/upgrade.js";
import type { Admission } from "../admission.js";
import { CapApproval } from "../agents/cap-approval.js";
import type { RootMessage, RunMessage } from "../children/protocol.js";
import { stopAt } from "../ended.js";
import { GateRouter, type SavedRouter } from "../gates/router.js";
import type { LaunchMessage } from "../graphs/launch.js";
import { type Ending, Execution, type SavedExecution } from "./execution.js";
import { LatestSet } from "./latest-set.js";

export interface SavedRoot extends SavedExecution {
  router: SavedRouter;
  endedGraphs: string[];
  admission?: Admission;
  selectedTags?: Tags;
  paused?: boolean;
  /** Those that an upgrade has carried, and that no step has taken over. */
  claims?: StandingClaim[];
}

/** A graph repeats the message about its end within moments, if at all, so only the latest are remembered. */
const REMEMBERED_GRAPHS = 1_000;

/** The workflow at the top of a run. It knows every open gate of the run, and the runs that the run has launched. */
export class RootExecution extends Execution {
  readonly lineage = [];
  readonly workflowId = this.run.workflow;
  readonly router = new GateRouter(this);
  /** The ids of the runs that this run has launched, which may outlive it, since it last told its ledger of them. */
  readonly detachedRuns: string[] = [];
  /** Set once a root that had to queue may begin. */
  admission?: Admission;
  /** The run had waited out its `debounce` before an upgrade. */
  debounced = false;
  /** What the workflow's `tags` has given. */
  selectedTags?: Tags;
  private readonly capApproval = new CapApproval(this);
  private readonly endedGraphs = new LatestSet(REMEMBERED_GRAPHS);

  override get metadata(): Readonly<EnvelopeMetadata> {
    const given = this.run.options.tags;
    if ((given ?? this.selectedTags) === undefined) return super.metadata;
    return { tags: { ...this.selectedTags, ...given }, ...super.metadata };
  }

  override get atRest(): boolean {
    return super.atRest && this.router.idle;
  }

  override released(): void {
    super.released();
    this.router.offerAllHeld();
  }

  /** Checks the options that the run was started with, and adds them to the run. */
  applyOptions(given: unknown): void {
    const { run } = this;
    run.options = { ...run.options, ...readRunOptions(given) };
    const { retryOf } = run.options;
    if (retryOf !== undefined) this.setMetadata("retry_of", defined({ run_id: retryOf.runId, from: retryOf.from }));
  }

  /** Runs the root's work, waits for all that the work has left to do, and sets the ending. It never throws. */
  async runToEnd(work: () => Promise<Ending>): Promise<void> {
    let ending: Ending;
    this.notify("statusChanged");
    try {
      ending = await work();
    } catch (thrown) {
      const stop = stopAt("", thrown);
      ending = RunError.is(stop) ? { status: "failed", error: stop } : { status: "cancelled" };
    }
    if (this.continuation.underWay !== undefined) await this.continuation.underWay;
    if (this.admission?.place !== undefined) this.permits.release(this.admission.place);
    this.permits.dropCarried(() => true);
    await this.background.drained();
    this.capApproval.close();
    await this.router.close();
    this.end(ending);
  }

  override save(): SavedRoot {
    return {
      ...super.save(),
      router: this.router.save(),
      endedGraphs: [...this.endedGraphs],
      admission: this.admission,
      selectedTags: this.selectedTags,
      paused: this.pause.paused || undefined,
      claims: this.permits.carriedClaims(),
    };
  }

  override restore(saved: SavedRoot): void {
    super.restore(saved);
    this.router.restore(saved.router);
    this.admission = saved.admission;
    this.selectedTags = saved.selectedTags;
    this.pause.set(saved.paused === true);
    if (saved.admission?.place !== undefined) this.permits.keep(saved.admission.place);
    this.permits.carry(saved.claims ?? []);
    for (const id of saved.endedGraphs) this.endedGraphs.add(id);
  }

  openGates(): PendingGate[] {
    return this.router.pending();
  }

  submit(answer: Answer): Promise<Receipt> {
    return this.router.submit(answer);
  }

  tellRoot(message: RootMessage): void {
    this.receive(message);
  }

  override receive(message: RunMessage): void {
    super.receive(message);
    this.capApproval.receive(message);
    if (message.type === "launched") {
      this.detachedRuns.push(message.runId);
      this.children.refs.push({ type: "run", id: message.runId, label: message.label });
    } else if (message.type === "graph") this.addGraphCost(message);
    else if (message.type === "passed") this.dropCarried(message.path);
    else this.router.receive(message);
  }

  private dropCarried(path: string): void {
    const isOver = (step: string): boolean => isWithin(step, path);
    this.permits.dropCarried(isOver);
    this.router.dropCarried(isOver);
  }

  private addGraphCost({ graphId, status, spend }: LaunchMessage & { type: "graph" }): void {
    // A graph's cost is final, so a repeat of the message changes nothing.
    if (this.lifecycle.ending !== undefined || this.endedGraphs.has(graphId)) return;
    this.endedGraphs.add(graphId);
    this.totals.add({ spend });
    const cost = (spend?.nanoUsd ?? 0) / NANO_PER_USD;
    this.log("info", `the graph "${graphId}" has ended as ${status}, at a cost of $${cost}`);
  }
}
