// What a run's page has beside its steps: what needs attention above them, and what the run has produced below.
import type { Envelope, LogEntry, Ref } from "../../../contracts/envelope.js";
import { count, plural } from "../../../contracts/format.js";
import type { PendingGate } from "../../../contracts/gates.js";
import { type Content, type Html, html } from "../html.js";
import { notice, relativeTime, sentence } from "../parts.js";
import { outputView, shortened, valueView } from "../value-view.js";
import { type RunPageState, viewLink } from "./page-state.js";

const LISTED = { gates: 5, refs: 100 };

const stepLink = (state: RunPageState, step: string): Html => viewLink(state, { step }, html`<code>${step}</code>`);

function stall({ status, status_detail: detail, metadata, steps }: Envelope): Content {
  if (status !== "stalled") return undefined;
  if (detail === "no_worker") {
    const next = metadata.last_status === "cancelling" ? "It is cancelled" : "It goes on";
    const shown = steps.length === 0 ? "Its steps cannot be read now." : "Its steps are shown as they were last read.";
    return notice("warn", `No worker serves this run. ${next} when one does. ${shown}`);
  }
  return notice(
    "warn",
    html`The worker cannot run this run's code.<p class="text">${metadata.task_failure?.message}</p>`,
  );
}

function failure(state: RunPageState): Content {
  const { error, cancellation, metadata } = state.reading.envelope;
  const { step, location } = error.data ?? {};
  const { undone_count: undone = 0, failed = [] } = metadata.compensation ?? {};
  const reason = error.message?.replace(/^.*? — /s, (start) => (start.endsWith(`${error.code} — `) ? "" : start));
  const cause = html`<code>${error.code}</code>${step && html` in ${stepLink(state, step)}`}
    <p class="text">${reason}</p>${typeof location === "string" && html`<p>at <code>${location}</code></p>`}`;
  return [
    error.code && notice("bad", cause),
    cancellation.reason && notice("quiet", html`Cancelled: <span class="text">${cancellation.reason}</span>`),
    undone > 0 && notice("quiet", `Compensation has undone ${plural(undone, "step")}.`),
    failed.length > 0 &&
      notice(
        "bad",
        failed.map(
          ({ step, message }) => html`<p class="text"><code>${step}</code> was not undone. ${sentence(message)}</p>`,
        ),
      ),
  ];
}

function gateLine(
  { urls, reading }: RunPageState,
  { step, kind, prompt, on, since, quorum, approved_by = [] }: PendingGate,
): Html {
  const url = urls.below(reading.run.workflowId, "gate", { step, back: "run" });
  const asks = kind === "approval" ? prompt : `Waits for the event ${on?.join(" or ")}`;
  return html`<li><div><p class="text">${shortened(asks ?? "", 200)}</p>
    <p class="meta"><code>${step}</code><span>opened ${relativeTime(since)}</span>${quorum && html`<span>${approved_by.length} of ${quorum} approved</span>`}</p></div>
    ${kind === "approval" && html`<a class="button" href="${url}">Review</a>`}</li>`;
}

function section(id: string, title: string, entries: Html[], omitted = 0): Content {
  if (entries.length === 0) return undefined;
  return html`<section id="${id}"><h2>${title}</h2><ul class="card entries">${entries}</ul>
    ${omitted > 0 && html`<p class="hint">There are ${count(omitted)} more.</p>`}</section>`;
}

export function notesAbove(state: RunPageState): Content {
  const { envelope } = state.reading;
  const { pending = [], pending_count: total = 0 } = envelope.metadata;
  const gates = pending.slice(0, LISTED.gates).map((gate) => gateLine(state, gate));
  return [
    html`<div id="problems" class="stack">${stall(envelope)}${failure(state)}</div>`,
    section("open-gates", "Open gates", gates, total - gates.length),
  ];
}

/** A driver may put anything in a ref, so each field is shown as a value. */
function refLine(state: RunPageState, { type, label, description, observed, path, url, id, held, step }: Ref): Html {
  const title = label ?? description ?? type;
  const place = url ?? path ?? id;
  return html`<li><div>
    ${title !== undefined && html`<p>${valueView(title)}</p>`}
    ${observed !== undefined && html`<blockquote>${valueView(observed)}</blockquote>`}
    ${description !== undefined && description !== title && !(held && observed) && html`<p class="hint">${valueView(description)}</p>`}
    <p class="meta">${place !== undefined && place !== title && valueView(place)}${typeof step === "string" && stepLink(state, step)}</p></div>
    ${typeof held === "boolean" && html`<span class="badge ${held ? "good" : "bad"}">${held ? "Held" : "Not held"}</span>`}</li>`;
}

function refSection(state: RunPageState, list: "evidence_refs" | "artifact_refs", title: string): Content {
  const { [list]: refs, metadata } = state.reading.envelope;
  const missedFirst = refs.toSorted((a, b) => Number(b.held === false) - Number(a.held === false));
  const lines = missedFirst.slice(0, LISTED.refs).map((ref) => refLine(state, ref));
  return section(list, title, lines, refs.length - lines.length + (metadata.omitted?.[list] ?? 0));
}

function logLine(state: RunPageState, { level, message, at, step }: LogEntry): Html {
  return html`<li><div><p class="text">${message}</p><p class="meta">${relativeTime(at)}${step && stepLink(state, step)}</p></div>
    ${level !== "info" && html`<span class="badge ${level === "warn" ? "warn" : "bad"}">${level === "warn" ? "Warning" : "Error"}</span>`}</li>`;
}

export function notesBelow(state: RunPageState): Content {
  const { outputs, logs, metadata } = state.reading.envelope;
  return [
    "result" in outputs &&
      html`<section id="output"><h2>Output</h2><div class="card padded">${outputView(outputs.result)}</div></section>`,
    refSection(state, "evidence_refs", "Evidence"),
    refSection(state, "artifact_refs", "Artifacts"),
    section(
      "log",
      "Log",
      logs.map((entry) => logLine(state, entry)),
      metadata.omitted?.logs,
    ),
  ];
}
