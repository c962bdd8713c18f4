import { dollars, duration, facts, plural } from "../../../contracts/format.js";
import type { PendingGate } from "../../../contracts/gates.js";
import { isRecord } from "../../../contracts/json.js";
import { digest } from "../../../contracts/text.js";
import { type Content, type Html, html } from "../html.js";
import { toneOf } from "../parts.js";
import { outputLine, shortened } from "../value-view.js";
import { countsText, itemControls } from "./item-list.js";
import { type RunPageState, viewLink } from "./page-state.js";
import { stepDetails } from "./step-details.js";
import { type StepNode, stepTree } from "./step-tree.js";
import { leadsInto } from "./view.js";

/** Of a long list inside a step, such as a loop's iterations, only this many at each end are shown until it is opened. */
const LIST_ENDS = { first: 3, last: 7, longest: 20 };

/** The style sheet indents this many levels. */
const DEEPEST = 8;

/** The scale of an open run grows by this factor at a time, so that the bars of finished steps seldom move. */
const SCALE_STEP = 1.25;

const marks: Record<string, string> = { succeeded: "✓", failed: "✕", cancelled: "–", skipped: "–", waiting: "!" };

class StepRows {
  private readonly gates: Map<string, PendingGate>;
  private readonly start: number;
  private readonly end: number;
  private readonly span: number;

  constructor(private readonly state: RunPageState) {
    const { timestamps, metadata } = state.reading.envelope;
    this.gates = new Map(metadata.pending?.map((gate) => [gate.step, gate]));
    this.start = Date.parse(timestamps.started_at ?? "");
    this.end = timestamps.ended_at ? Date.parse(timestamps.ended_at) : Date.now();
    const taken = Math.max(this.end - this.start, 1);
    this.span = timestamps.ended_at ? taken : SCALE_STEP ** Math.ceil(Math.log(taken) / Math.log(SCALE_STEP));
  }

  list(nodes: StepNode[], depth: number, parent?: StepNode): Content {
    const { view } = this.state;
    const { first, last, longest } = LIST_ENDS;
    const isWhole = !parent || parent.facts?.items || view.list === parent.path || nodes.length <= longest;
    const isKept = ({ status, path }: StepNode, index: number): boolean =>
      index < first ||
      index >= nodes.length - last ||
      status === "running" ||
      status === "failed" ||
      leadsInto(view, path);
    const shown = isWhole ? nodes : nodes.filter(isKept);
    const rest = nodes.length - shown.length + (parent?.facts?.omitted ?? 0);
    const controls = parent?.facts && itemControls(this.state, parent.facts);
    const more = parent && rest > 0 && this.omission(parent.path, rest);
    const line = (content: Content): Content =>
      content && html`<li class="more depth-${Math.min(depth, DEEPEST)}">${content}</li>\n`;
    const items = shown.map((node) => this.item(node, depth));
    const gap = isWhole ? items.length : first;
    return [items.slice(0, gap), line(more), items.slice(gap), line(controls)];
  }

  private omission(list: string, count: number): Content {
    if (this.state.view.list === list)
      return html`<p>The run has no record here of ${plural(count, "other step")}.</p>`;
    return viewLink(this.state, { list }, `Show ${plural(count, "more step")}`);
  }

  private item(node: StepNode, depth: number): Html {
    const { state } = this;
    const { path, facts } = node;
    const isOpened = state.view.step === path;
    const row =
      facts === undefined
        ? html`<div class="row">${this.cells(node)}</div>`
        : viewLink(
            state,
            { ...state.view, step: isOpened ? undefined : path },
            this.cells(node),
            html`class="row" aria-expanded="${String(isOpened)}"`,
          );
    const details = isOpened && facts && stepDetails(state, facts);
    const inner = this.list(node.children, depth + 1, node);
    const hasInner = [inner].flat(2).some(Boolean);
    return html`<li id="step-${digest(path).slice(0, 12)}" class="depth-${Math.min(depth, DEEPEST)}">${row}${details}\n${hasInner && html`<ol>\n${inner}</ol>`}</li>\n`;
  }

  private cells(node: StepNode): Html {
    const { path, name, facts, startedAt, endedAt = this.end, cost } = node;
    const status = this.gates.has(path) && node.status === "running" ? "waiting" : node.status;
    const tone = status === "waiting" ? "warn" : toneOf(status);
    const percent = (ms: number): number => Math.min(100, Math.max(0, (100 * ms) / this.span));
    const width = Math.max(1, percent(endedAt - startedAt));
    const x = Math.min(percent(startedAt - this.start), 100 - width);
    const took = status === "skipped" ? "" : duration(endedAt - startedAt);
    return html`${[
      html`<span class="name"><span class="mark ${tone}" role="img" aria-label="${status}">${marks[status]}</span><b>${name.replaceAll("%2F", "/")}</b><small>${facts?.record.type}</small></span>`,
      html`<span class="summary">${this.summary(node)}</span>`,
      html`<span class="number cost">${cost > 0 && dollars(cost)}</span><span class="number took">${took}</span>`,
      html`<svg class="bar ${tone}" aria-hidden="true"><rect x="${x.toFixed(1)}%" width="${width.toFixed(1)}%" height="100%" rx="2"/></svg>`,
    ]}`;
  }

  private summary({ path, facts: known, children }: StepNode): Content {
    if (known === undefined) return undefined;
    const {
      type,
      counts,
      error,
      output,
      status,
      status_detail: detail,
      attempts = 1,
      cached,
      reused,
      repeated,
    } = known.record;
    const gate = this.gates.get(path);
    if (gate) return gate.kind === "approval" ? "awaits approval" : `awaits ${gate.on?.join(" or ")}`;
    const remarks = facts(
      detail !== error?.code && detail,
      attempts > 1 && `${attempts} attempts`,
      cached && "cached",
      reused && "reused",
      repeated === true && "repeated",
    );
    if (counts) return [countsText(counts), remarks && ` · ${remarks}`];
    if (error) return [remarks && `${remarks} · `, html`<span class="fault">${shortened(error.message, 140)}</span>`];
    if (status !== "succeeded") return facts(remarks, status !== "running" && status);
    const reply = type === "agent" && isRecord(output) ? (output.text ?? output.body) : undefined;
    // What is inside a tool step is its compensation or its `catch`. Any other step's output repeats those inside it.
    const said = reply ?? (children.length === 0 || type === "tool" ? output : undefined);
    return facts(remarks, said !== undefined && outputLine(said));
  }
}

/** Shows a run's steps as a tree. Each row is on a line of its own, so that a live page is sent only those that change. */
export function stepRows(state: RunPageState): Html {
  return html`<ol class="steps card">\n${new StepRows(state).list(stepTree(state.reading.steps), 0)}</ol>`;
}
