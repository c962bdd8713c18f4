import type { StepRecord, Usage } from "../../../contracts/envelope.js";
import { count } from "../../../contracts/format.js";
import { type Content, type Html, html } from "../html.js";
import { notice, relativeTime, sentence } from "../parts.js";
import { outputView, valueView } from "../value-view.js";
import type { RunPageState } from "./page-state.js";
import type { StepFacts } from "./read-run.js";
import { forkAction } from "./run-actions.js";
import { transcriptView } from "./transcript-view.js";

/** Returns the fields that a kind of step has added to its record, and that its row does not show. */
function ownFields(record: StepRecord): [string, Content][] {
  const { id, type, status, output, started_at, ended_at, error, counts, cost_usd, usage, raw_stop_reason, ...rest } =
    record;
  const fields = Object.entries(rest).map(([name, value]): [string, Content] => [
    name.replaceAll("_", " "),
    valueView(value),
  ]);
  const tokens = usage as Usage | undefined;
  if (tokens) fields.push(["tokens", `${count(tokens.input_tokens)} in, ${count(tokens.output_tokens)} out`]);
  return [["path", html`<code>${id}</code>`], ["status", status], ["started", relativeTime(started_at)], ...fields];
}

function transcriptOf({ urls, reading, draft }: RunPageState, { id, status }: StepRecord): Content {
  const { transcript, run } = reading;
  if (typeof transcript !== "object") return transcript && notice("warn", sentence(transcript));
  return transcriptView(transcript, urls.transcript(run.workflowId, id), status === "running" ? draft : undefined);
}

/** Shows all that is known of the step that the person has opened. */
export function stepDetails(state: RunPageState, { record, holder, detached }: StepFacts): Html {
  const { urls } = state;
  const { id, error, output } = record;
  const webUi = urls.webUi(holder.workflowId);
  return html`<div class="details">
    <dl class="facts">${ownFields(record).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
    ${error && html`<div class="notice bad"><code>${error.code}</code><p class="text">${error.message}</p></div>`}
    ${transcriptOf(state, record)}
    ${output !== undefined && html`<section class="shown"><h3>Output</h3>${outputView(output)}</section>`}
    <div class="actions">
      ${detached && html`<a class="button" href="${urls.run(detached)}">Open the detached run</a>`}
      ${forkAction(state, id)}
      ${webUi && html`<a href="${webUi}" rel="noreferrer">Its workflow in Temporal</a>`}
    </div>
  </div>`;
}
