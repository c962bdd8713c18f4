import { elapsed, plural, spending } from "../../../contracts/format.js";
import { isRecord } from "../../../contracts/json.js";
import { type Content, type Html, html } from "../html.js";
import { relativeTime, statusBadge, tagLinks } from "../parts.js";
import { openSteps } from "./open-steps.js";
import type { RunPageState } from "./page-state.js";
import { runActions } from "./run-actions.js";
import { notesAbove, notesBelow } from "./run-notes.js";
import { stepRows } from "./step-rows.js";

function heading(state: RunPageState): Html {
  const { urls } = state;
  const { run, envelope } = state.reading;
  const { status, status_detail: detail, timestamps, metadata } = envelope;
  const webUi = urls.webUi(run.workflowId);
  const cost = spending(envelope);
  const related = (relation: string, id: unknown): Content =>
    typeof id === "string" && html`<span>${relation} <a href="${urls.run(id)}">${id}</a></span>`;
  const origin = isRecord(metadata.retry_of) ? metadata.retry_of : {};
  const upgrade = metadata.upgrades?.at(-1);
  return html`<header id="heading" class="heading">
    <div>
      <div class="title"><h1>${run.workflowId}</h1><span role="status">${statusBadge(status, detail)}</span></div>
      <p class="meta">
        <a href="${urls.runs({ workflow: run.type })}">${run.type}</a>
        ${timestamps.started_at && html`<span>started ${relativeTime(timestamps.started_at)}</span>`}
        <span>${elapsed(timestamps)}</span>
        ${cost && html`<span>${cost}</span>`}
        ${upgrade && html`<span>upgraded ${relativeTime(upgrade.at)}</span>`}
        ${related(origin.from === undefined ? "retry of" : "fork of", origin.run_id)}
        ${related("superseded by", metadata.superseded_by)}
        ${tagLinks(urls, metadata.tags)}
      </p>
    </div>
    <div class="actions">
      <span class="links">
        <a href="${urls.envelope(run.workflowId)}">JSON</a>
        ${webUi && html`<a href="${webUi}" rel="noreferrer">Open in Temporal</a>`}
      </span>
      ${runActions(state)}
    </div>
  </header>`;
}

function steps(state: RunPageState): Content {
  const { steps, partial, envelope, run } = state.reading;
  if (steps.size === 0 && envelope.status === "stalled") return undefined;
  const omitted = envelope.metadata.omitted?.steps;
  const { step } = state.view;
  const isMissing = step !== undefined && !steps.has(step) && !partial;
  const none = envelope.timestamps.ended_at ? "The run has left no record of a step." : "No step has begun yet.";
  const rows = steps.size > 0 ? stepRows(state) : partial && openSteps(run);
  return html`<section id="steps" aria-busy="${String(partial)}">
    <h2>Steps ${partial && rows && html`<small>More are being read.</small>`}</h2>
    ${rows || html`<p class="card padded hint">${partial ? "The steps are being read." : none}</p>`}
    ${isMissing && html`<p class="hint">The run has no record here of the step <code>${step}</code>.</p>`}
    ${omitted && html`<p class="hint">The run's envelope leaves out ${plural(omitted, "step")}.</p>`}
  </section>`;
}

/** Returns the part of a run's page that is kept live. */
export const runContent = (state: RunPageState): Html =>
  html`${heading(state)}\n${notesAbove(state)}\n${steps(state)}\n${notesBelow(state)}`;
