import type { ItemCounts } from "../../../contracts/envelope.js";
import { count, facts, plural } from "../../../contracts/format.js";
import { type Content, type Html, html } from "../html.js";
import { type RunPageState, viewLink } from "./page-state.js";
import { PAGE_ITEMS, type StepFacts } from "./read-run.js";

export function countsText({ total, succeeded, failed, skipped = 0 }: ItemCounts): Content {
  const done = succeeded + failed + skipped;
  const text = facts(
    `${done === total ? "" : `${count(done)} of `}${plural(total, "item")}`,
    skipped > 0 && `${count(skipped)} skipped`,
  );
  return html`${text}${failed > 0 && html` · <span class="fault">${count(failed)} failed</span>`}`;
}

function listControls(state: RunPageState, { record, items }: StepFacts, { total, failed }: ItemCounts): Html {
  const { urls, reading, view } = state;
  const { id: list } = record;
  const { from = 0, only } = view;
  const tab = (label: string, wanted?: "failed"): Html =>
    viewLink(state, { list, only: wanted }, label, wanted === only ? html`aria-current="true"` : undefined);
  const inRange = Math.min(PAGE_ITEMS, total - from) - (items?.indexes.length ?? 0);
  const isShort = !reading.partial && (only ? items?.indexes.length === 0 : inRange > 0);
  return html`${tab(`All ${count(total)}`)}${failed > 0 && tab(`${count(failed)} failed`, "failed")}
    ${from > 0 && viewLink(state, { list, only, from: only ? 0 : Math.max(0, from - PAGE_ITEMS) }, only ? "First" : "Previous")}
    ${items?.next !== undefined && viewLink(state, { list, only, from: items.next }, "Next")}
    ${viewLink(state, {}, "Close")}
    ${
      total > PAGE_ITEMS &&
      html`<form data-view action="${urls.run(reading.run.workflowId)}"><input type="hidden" name="list" value="${list}">
        <input name="from" type="number" min="0" max="${total - 1}" placeholder="Go to item" aria-label="Go to item"></form>`
    }
    ${isShort && html`<p>An item is listed once it has begun a step, and while its shard keeps its record.</p>`}`;
}

/** Returns what follows a fan-out's items: the way to the others. */
export function itemControls(state: RunPageState, step: StepFacts): Content {
  const { id: list, counts } = step.record;
  if (counts === undefined) return undefined;
  if (state.view.list === list) return listControls(state, step, counts);
  const { total, failed } = counts;
  const shown = step.items?.indexes.length ?? 0;
  if (total === shown) return undefined;
  return [
    failed > shown && viewLink(state, { list, only: "failed" }, `List the ${plural(failed, "failed item")}`),
    viewLink(state, { list }, "List all items"),
  ];
}
