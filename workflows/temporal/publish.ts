import { upsertSearchAttributes } from "@temporalio/workflow";
import { wire } from "../../contracts/wire.js";
import type { Execution } from "../execution/execution.js";
import type { Observer } from "../execution/observer.js";
import { statusOf } from "../project-envelope.js";
import { Details } from "./details.js";
import { GateTimers } from "./gate-timers.js";
import { ListingPublisher } from "./publish-listing.js";

/** Keeps what the Web UI and list queries show of a workflow in step with its envelope. */
export class Publisher implements Observer {
  private status?: string;
  private due = false;
  private readonly listing = new ListingPublisher();
  private readonly details: Details;
  private readonly gateTimers: GateTimers;

  constructor(private readonly execution: Execution) {
    this.details = new Details(execution);
    this.gateTimers = new GateTimers(execution);
    execution.observers.push(this.details);
  }

  /** Waits until the workflow is idle, since a status that does not outlast its workflow task is not worth an event. */
  statusChanged(): void {
    if (this.due) return;
    this.due = true;
    void this.execution.host.settled().then(() => this.publish());
  }

  publish(): void {
    const { execution } = this;
    this.due = false;
    const gates = execution.openGates();
    this.details.showGates(gates);
    this.gateTimers.show(gates);
    if (!execution.isRoot) return;
    this.listing.publish(execution);
    if (!execution.run.environment.searchAttributes) return;
    const { status } = statusOf(execution, gates);
    if (status === this.status) return;
    const root = this.status === undefined ? { [wire.rootAttribute]: [execution.run.id] } : {};
    upsertSearchAttributes({ [wire.statusAttribute]: [status], ...root });
    this.status = status;
  }
}
