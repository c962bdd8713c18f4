import type { ClientContext } from "../../client/context.js";
import { resolveGate } from "../../client/resolve-gate.js";
import { exampleSender, exampleSenderNamed } from "../../contracts/approvers.js";
import type { Envelope } from "../../contracts/envelope.js";
import type { PendingGate } from "../../contracts/gates.js";
import { oneLine } from "../print.js";
import { shellCommand } from "../shell.js";
import { style } from "../style.js";
import { facts, indent, localTime, plural, preview } from "./format.js";

const MAX_GATES = 10;
const ANYONE = "YOUR_NAME";

export function gateHeading({ step, kind, on = [], key }: PendingGate): string {
  const awaited = kind === "approval" ? "approval" : `${on.join(" or ")}${key === undefined ? "" : ` (key ${key})`}`;
  return oneLine(`${style.yellow("?")} ${style.bold(step)} waits for ${awaited}`);
}

/** All that a person needs to know to answer a gate. */
export function gateLines(gate: PendingGate): string[] {
  const { prompt, artifacts, value, approvers, exclude, quorum, approved_by: approvedBy = [], deadline, reason } = gate;
  const terms = facts(
    reason,
    approvers?.length ? `approvers: ${approvers.join(", ")}` : undefined,
    exclude?.length ? `not: ${exclude.join(", ")}` : undefined,
    quorum === undefined ? undefined : `${approvedBy.length} of ${plural(quorum, "approval")}`,
    approvedBy.length > 0 ? `approved by: ${approvedBy.join(", ")}` : undefined,
    deadline && `until ${localTime(deadline)}`,
  );
  const labelled = (label: string, shown: unknown): string | undefined =>
    shown === undefined ? undefined : `${style.dim(`${label}:`)} ${preview(shown)}`;
  const parts = [prompt, labelled("artifacts", artifacts), labelled("value", value), style.dim(terms)];
  return [gateHeading(gate), ...parts.flatMap((part) => (part ? indent(part) : []))];
}

/** The command that approves at a gate, as `approver` if given, or sends it the first event that it listens for. */
export function answerCommand(runId: string, gate: PendingGate, approver?: string): string {
  const { kind, step, on = [], key } = gate;
  if (kind !== "approval") return shellCommand("resume", [runId, on[0] ?? ""], { step, key });
  const sender = approver === undefined ? exampleSender(gate, ANYONE) : exampleSenderNamed(gate, approver, ANYONE);
  return shellCommand("approve", [runId], { step, ...sender });
}

/** A run's open gates, each with the command that answers it. */
export async function openGates(context: ClientContext, { run_id, metadata }: Envelope): Promise<string[]> {
  const { pending = [], pending_count: all = pending.length } = metadata;
  const shown = await Promise.all(pending.slice(0, MAX_GATES).map((gate) => resolveGate(context, gate)));
  const lines = shown.flatMap((gate) => ["", ...gateLines(gate), `  ${style.cyan(answerCommand(run_id, gate))}`]);
  if (all > shown.length) lines.push("", `… and ${plural(all - shown.length, "more gate")}, which --json lists.`);
  return lines;
}
