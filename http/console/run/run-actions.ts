import { isOpen } from "../../../client/describe-run.js";
import { isForkPoint } from "../../../client/retry/fork-point.js";
import { type Content, type Html, html } from "../html.js";
import type { RunPageState } from "./page-state.js";

interface Confirmation {
  id: string;
  route: "cancel" | "retry";
  /** On the button that opens it, and on the one that confirms. */
  label: string;
  confirm: string;
  explanation: Content;
  fields?: Content;
}

function confirmed({ urls, reading }: RunPageState, asked: Confirmation): Html {
  const { id, route, label, confirm, explanation, fields } = asked;
  return html`<button type="button" popovertarget="${id}">${label}</button>
    <form id="${id}" popover role="dialog" aria-label="${confirm}" class="card dialog" method="post" action="${urls.below(reading.run.workflowId, route)}">
      <h2>${confirm}?</h2><p>${explanation}</p>${fields}
      <div class="actions">
        <button type="button" popovertarget="${id}" popovertargetaction="hide">Go back</button>
        <button class="${route === "cancel" ? "danger" : "primary"}">${confirm}</button>
      </div>
    </form>`;
}

function capField({ reading }: RunPageState): Content {
  return (
    reading.envelope.status === "budget_exceeded" &&
    html`<label class="field"><span>Cap on the new spend, in dollars</span>
      <input name="maxTotalCostUsd" type="number" min="0" step="any" placeholder="As before"></label>`
  );
}

function openActions(state: RunPageState): Content {
  const { run, envelope } = state.reading;
  if ([envelope.status, envelope.metadata.last_status].includes("cancelling")) return undefined;
  const [route, label] = envelope.status_detail === "paused" ? ["unpause", "Unpause"] : ["pause", "Pause"];
  return [
    html`<form method="post" action="${state.urls.below(run.workflowId, route)}"><button>${label}</button></form>`,
    confirmed(state, {
      id: "cancel",
      route: "cancel",
      label: "Cancel",
      confirm: "Cancel the run",
      explanation: "Its steps stop, and its compensations run.",
      fields: html`<label class="field"><span>Reason</span><input name="reason" autocomplete="off"></label>`,
    }),
  ];
}

/** The buttons at the top of a run's page. */
export function runActions(state: RunPageState): Content {
  const { run, envelope, steps } = state.reading;
  if (!state.mayOperate) return undefined;
  if (isOpen(run)) return openActions(state);
  const hasFailedItems = [...steps.values()].some(
    ({ record }) => record.counts?.failed && record.status === "succeeded",
  );
  const succeeded = envelope.status === "succeeded";
  if (succeeded && !hasFailedItems) return undefined;
  const failedItems = html`<label class="check"><input type="checkbox" name="failedItems" ${succeeded && "checked"}>
    Also run the failed items that were tolerated</label>`;
  return confirmed(state, {
    id: "retry",
    route: "retry",
    label: "Retry",
    confirm: "Retry the run",
    explanation: "A new run starts on the current code. It reuses every step that has succeeded.",
    fields: [hasFailedItems && failedItems, capField(state)],
  });
}

export function forkAction(state: RunPageState, step: string): Content {
  const { run, steps } = state.reading;
  if (!state.mayOperate || isOpen(run) || !isForkPoint(step, (path) => steps.get(path)?.record.type)) return undefined;
  return confirmed(state, {
    id: "fork",
    route: "retry",
    label: "Fork from here",
    confirm: "Fork the run",
    explanation: html`A new run does <code>${step}</code> again, and all that comes after it, with their effects. It reuses the rest.`,
    fields: [html`<input type="hidden" name="from" value="${step}">`, capField(state)],
  });
}
