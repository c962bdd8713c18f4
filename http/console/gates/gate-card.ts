import type { OpenGate } from "../../../client/pending/pending.js";
import { hasPerson, roleAt, senderProblem } from "../../../contracts/approvers.js";
import { digestJson } from "../../../contracts/digest-json.js";
import type { Json } from "../../../contracts/json.js";
import { isUndefined, wireBytes } from "../../../contracts/values.js";
import type { Identity } from "../../identity.js";
import type { Form } from "../form.js";
import { type Content, type Html, html } from "../html.js";
import { notice, relativeTime, sentence } from "../parts.js";
import { valueView } from "../value-view.js";
import { valueFields } from "./value-fields.js";

export interface CardOptions {
  identity: Identity;
  /** Where the form is sent. Default: the page's own address. */
  action?: string;
  /** The run's page, for someone who may open that. */
  runUrl?: string;
  /** The gate's own page, to which a card in a list leaves a gate that has much to read. */
  gateUrl?: string;
  /** Why the last decision was not taken, and what the person had typed. */
  refusal?: Refusal;
}

export interface Refusal {
  reason: string;
  typed: Form;
}

const LISTED_BYTES = 20_000;

/** A larger value might not fit in a request, once the form has encoded it. */
const EDITABLE_BYTES = 100_000;

/** Stands for all that a person decides on. A form sends it back, so that nobody approves what they have not seen. */
export const versionOf = ({ since, value = null }: OpenGate): string => digestJson([since, value]);

const isPresent = (wire?: Json): wire is Json => wire !== undefined && !isUndefined(wire);

const reasons: Record<string, string> = {
  outcome_unknown: "Outcome unknown",
  no_route: "No driver",
  budget: "At its cap",
  permission: "Permission",
};

function heading({ run, step, since, deadline, prompt, reason }: OpenGate, runUrl?: string): Html {
  const question = prompt || step;
  return html`<header>
    <p class="meta">
      ${reason && html`<span class="badge warn">${reasons[reason] ?? reason}</span>`}
      <span>${run.workflow}</span>
      ${runUrl === undefined ? html`<span>${run.id}</span>` : html`<a href="${runUrl}">${run.id}</a>`}
      <code>${step}</code>
      <span>opened ${relativeTime(since)}</span>
      ${deadline && html`<span class="due">times out ${relativeTime(deadline)}</span>`}
    </p>
    <h2 class="text ${question.length > 160 && "long"}">${question}</h2>
  </header>`;
}

function quorumProgress({ quorum, approved_by: names = [] }: OpenGate): Content {
  if (quorum === undefined) return undefined;
  return html`<p class="quorum">
    <progress max="${quorum}" value="${names.length}" aria-label="Approvals"></progress>
    <span><b>${names.length} of ${quorum}</b> approved${names.length > 0 && `: ${names.join(", ")}`}</span>
  </p>`;
}

const shown = (label: string, wire?: Json): Content =>
  isPresent(wire) && html`<section class="shown"><h3>${label}</h3>${valueView(wire)}</section>`;

function whyNot({ who, roles, can }: Identity, gate: OpenGate): string | undefined {
  if (!can.includes("approve")) return 'you do not have the permission "approve"';
  return senderProblem(gate, { approved: true, who, role: roleAt(gate, roles) });
}

function decisionForm(gate: OpenGate, { identity, action, refusal }: CardOptions): Content {
  const { value, quorum, approved_by: approvedBy = [] } = gate;
  const problem = whyNot(identity, gate);
  if (problem !== undefined) return [shown("Value", value), notice("quiet", `You may not decide: ${problem}.`)];

  const hasApproved = hasPerson(approvedBy, identity.who);
  const editable = isPresent(value) && wireBytes(value) <= EDITABLE_BYTES && !hasApproved;
  const restarts = editable && quorum !== undefined && approvedBy.length > 0;
  // Enter in a field presses a form's first button. That one is disabled, so only a press of Approve or Reject decides.
  return html`<form method="post" ${action && html`action="${action}"`}>
    <button disabled hidden></button>
    <input type="hidden" name="version" value="${versionOf(gate)}">
    ${editable ? html`<div class="fields">${valueFields(value, refusal?.typed)}</div>` : shown("Value", value)}
    ${restarts && html`<p class="hint">If you change the value, the others must approve again.</p>`}
    ${hasApproved && html`<p class="hint">You have approved. You may still reject.</p>`}
    <div class="decide">
      <input name="note" aria-label="Note" placeholder="Add a note" autocomplete="off" value="${refusal?.typed.note}">
      ${!hasApproved && html`<button name="decision" value="approve" class="primary">Approve</button>`}
      <button name="decision" value="reject" class="danger" formnovalidate>Reject</button>
    </div>
  </form>`;
}

/** Shows an approval, with a form for a person who may decide it. No card has a button unless it shows all of the gate. */
export function gateCard(gate: OpenGate, options: CardOptions): Html {
  const { runUrl, gateUrl, refusal } = options;
  const isLong = gateUrl !== undefined && wireBytes([gate.value ?? null, gate.artifacts ?? null]) > LISTED_BYTES;
  const rest = isLong
    ? html`<p><a class="button" href="${gateUrl}">Review and decide</a></p>`
    : [shown("Artifacts", gate.artifacts), decisionForm(gate, options)];
  return html`<article class="card gate">
    ${heading(gate, runUrl)}
    ${refusal && notice("bad", sentence(`your decision was not taken: ${refusal.reason}`))}
    ${quorumProgress(gate)}${rest}
  </article>`;
}
