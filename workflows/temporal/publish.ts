import { setCurrentDetails, upsertSearchAttributes } from "@temporalio/workflow";
import { exampleSender } from "../../contracts/approvers.js";
import type { PendingGate } from "../../contracts/gates.js";
import { defined } from "../../contracts/json.js";
import { clip } from "../../contracts/text.js";
import { wire } from "../../contracts/wire.js";
import type { Execution } from "../execution/execution.js";
import type { Observer } from "../execution/observer.js";
import { statusOf } from "../project-envelope.js";
import { codeSpan, escapeMarkdown } from "./markdown.js";
import { ListingPublisher } from "./publish-listing.js";

const DETAILED_GATES = 12;

function describeCount({ quorum, approved_by: approvedBy = [] }: PendingGate): string {
  if (quorum === undefined) return "";
  const names = approvedBy.length === 0 ? "" : `: ${escapeMarkdown(clip(approvedBy.join(", "), 300))}`;
  return ` (${approvedBy.length} of ${quorum}${names})`;
}

function describeGate(gate: PendingGate): string {
  const { step, kind, prompt, on, key } = gate;
  const [signal, argument] =
    kind === "approval"
      ? [wire.approve, defined({ approved: true, step, ...exampleSender(gate, "YOUR_NAME") })]
      : [wire.resume, defined({ event: on?.[0], step, key })];
  const asks = prompt === undefined ? "" : `: ${escapeMarkdown(clip(prompt, 300))}`;
  const waits = kind === "approval" ? `awaits approval${describeCount(gate)}` : "awaits an event";
  return `- ${codeSpan(clip(step, 200))} ${waits}${asks}\n\n  Signal ${codeSpan(signal)} with ${codeSpan(clip(JSON.stringify(argument), 600))}`;
}

function describeGates(gates: PendingGate[]): string {
  if (gates.length === 0) return "";
  const more = gates.length - DETAILED_GATES;
  return [
    `**${gates.length} open gate${gates.length === 1 ? "" : "s"}**`,
    ...gates.slice(0, DETAILED_GATES).map(describeGate),
    ...(more > 0 ? [`The query ${codeSpan(wire.result)} lists the other ${more}.`] : []),
  ].join("\n\n");
}

/** Keeps what the Web UI and list queries show of a workflow in step with its envelope. */
export class Publisher implements Observer {
  private status?: string;
  private due = false;
  private readonly listing = new ListingPublisher();

  constructor(private readonly execution: Execution) {}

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
    const paused = execution.pause.on ? `**Paused.** Signal ${codeSpan(wire.unpause)} to the run to go on.\n\n` : "";
    setCurrentDetails(paused + describeGates(gates));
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
