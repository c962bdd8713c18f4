import { setCurrentDetails } from "@temporalio/workflow";
import { exampleSender } from "../../contracts/approvers.js";
import type { StepStatus } from "../../contracts/envelope.js";
import { dollars } from "../../contracts/format.js";
import type { PendingGate } from "../../contracts/gates.js";
import { defined } from "../../contracts/json.js";
import { NANO_PER_USD, type Spend } from "../../contracts/spend.js";
import { clip } from "../../contracts/text.js";
import { wire } from "../../contracts/wire.js";
import { ChildExecution } from "../execution/child-execution.js";
import type { Execution } from "../execution/execution.js";
import type { Observer } from "../execution/observer.js";
import type { LiveRecord } from "../execution/records.js";
import { codeSpan, escapeMarkdown } from "./markdown.js";

const DETAILED_GATES = 12;
const DETAILED_STEPS = 30;

/** What the list of steps reads of a record. */
type Listed = Pick<LiveRecord, "status" | "error" | "fields">;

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

function describeCost({ nanoUsd, usage }: Spend): string {
  const cost = codeSpan(dollars(nanoUsd / NANO_PER_USD));
  return `**Cost:** ${cost}, for ${usage.input_tokens} tokens in and ${usage.output_tokens} out`;
}

function describeStatus({ status, error, fields: { counts } }: Listed): string {
  const code = error === undefined ? "" : ` with ${codeSpan(clip(error.code, 100))}`;
  const items = counts === undefined ? "" : ` (${counts.succeeded} of ${counts.total} items, ${counts.failed} failed)`;
  return status + code + items;
}

/** How much a step deserves its place in a list that is full. */
const interest: Partial<Record<StepStatus, number>> = { running: 2, failed: 1 };

/**
 * Keeps a workflow's current details, which the Web UI shows as Markdown: its open gates, its cost and its steps. They
 * leave nothing in history, since the Web UI gets them by a query. Every step changes them, so each part is bounded.
 */
export class Details implements Observer {
  private gates = "";
  private cost = "";
  /** By path, in the order in which they started. */
  private readonly steps = new Map<string, { name: string; record: Listed }>();

  /** A shard's steps are its items', which are too many and too quick to be worth listing. */
  private readonly isShard: boolean;

  constructor(private readonly execution: Execution) {
    this.isShard = execution instanceof ChildExecution && execution.shard !== undefined;
    // These come from a checkpoint.
    for (const { id, status, error, counts } of execution.records.project(DETAILED_STEPS, 0))
      this.list(id, { status, error, fields: { counts } });
    this.totalsChanged();
  }

  showGates(gates: PendingGate[]): void {
    const paused = this.execution.pause.paused
      ? `**Paused.** Signal ${codeSpan(wire.unpause)} to the run to go on.\n\n`
      : "";
    this.gates = paused + describeGates(gates);
    this.write();
  }

  recordChanged(record: LiveRecord): void {
    if (this.isShard) return;
    this.list(record.path, record);
    this.write();
  }

  totalsChanged(): void {
    if (this.isShard) return;
    const { spend } = this.execution.totals.progress;
    if (spend !== undefined) this.cost = describeCost(spend);
    this.write();
  }

  private list(path: string, record: Listed): void {
    const { steps } = this;
    steps.set(path, { name: steps.get(path)?.name ?? codeSpan(clip(path, 200)), record });
    if (steps.size <= DETAILED_STEPS) return;
    let dullest = { path, interest: Number.POSITIVE_INFINITY };
    for (const [path, { record }] of steps) {
      const own = interest[record.status] ?? 0;
      if (own < dullest.interest) dullest = { path, interest: own };
      if (own === 0) break;
    }
    steps.delete(dullest.path);
  }

  private describeSteps(): string {
    const { total } = this.execution.records;
    if (this.steps.size === 0) return "";
    let text = this.steps.size < total ? `**Steps** (${this.steps.size} of ${total})\n` : "**Steps**\n";
    for (const { name, record } of this.steps.values()) text += `\n- ${name} ${describeStatus(record)}`;
    return text;
  }

  private write(): void {
    setCurrentDetails([this.gates, this.cost, this.describeSteps()].filter(Boolean).join("\n\n"));
  }
}
