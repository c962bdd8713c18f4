import type { Envelope, StepRecord } from "../../contracts/envelope.js";
import { note } from "../print.js";
import { style } from "../style.js";
import { elapsed, facts, plural, spending } from "./format.js";
import { LiveLines } from "./live-lines.js";
import { isUnderWay, itemsOf, logLine, stepLine } from "./step-line.js";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
const MAX_LIVE_STEPS = 12;
/** Where lines cannot be redrawn, a step that is under way gets one this often at most. */
const PLAIN_INTERVAL_MS = 2000;

/** Shows a run on stderr: a line for each step that ends and, on a terminal, the steps under way beneath them. */
export class ProgressView {
  private readonly live = process.stderr.isTTY && process.env.TERM !== "dumb" ? new LiveLines() : undefined;
  private readonly frames = this.live && setInterval(() => this.draw(), FRAME_MS);
  private shown = new Set<string>();
  private readonly lastReported = new Map<string, { at: number; items?: string }>();
  private envelope?: Envelope;

  show(envelope: Envelope): void {
    this.envelope = envelope;
    const ended = envelope.steps.filter((step) => !isUnderWay(step));
    const entries = [
      ...envelope.logs.map((log) => ({ key: JSON.stringify(log), at: log.at, line: logLine(log) })),
      ...ended.map((step) => ({ key: `${step.status} ${step.id}`, at: step.ended_at ?? "", line: stepLine(step) })),
    ];
    const fresh = entries.filter(({ key }) => !this.shown.has(key)).sort((a, b) => a.at.localeCompare(b.at));
    if (fresh.length > 0) note(fresh.map(({ line }) => line).join("\n"));
    // A stalled run's envelope may be empty. Any other holds every entry that can appear again, so older keys are dropped.
    if (entries.length > 0) this.shown = new Set(entries.map(({ key }) => key));
    if (this.live === undefined) for (const step of envelope.steps.filter(isUnderWay)) this.reportUnderWay(step);
  }

  /** Clears the live lines until the next `show`, so that a question can be asked. */
  pause(): void {
    this.envelope = undefined;
    this.live?.clear();
  }

  close(): void {
    clearInterval(this.frames);
    this.live?.close();
  }

  private reportUnderWay(step: StepRecord): void {
    if (step.type === "approval" || step.type === "suspend") return;
    const items = step.counts ? itemsOf(step.counts) : "";
    const last = this.lastReported.get(step.id) ?? { at: Date.parse(step.started_at) };
    if (last.items === items || Date.now() - last.at < PLAIN_INTERVAL_MS) return;
    this.lastReported.set(step.id, { at: Date.now(), items });
    note(stepLine(step));
  }

  private draw(): void {
    if (this.envelope === undefined) return;
    const { steps, status, status_detail, timestamps, metadata } = this.envelope;
    const spinner = style.cyan(SPINNER.charAt(Math.floor(Date.now() / FRAME_MS) % SPINNER.length));
    const underWay = steps.filter(isUnderWay);
    const summary = facts(
      status_detail || status,
      elapsed(timestamps),
      underWay.length > MAX_LIVE_STEPS && `${plural(underWay.length, "step")} under way`,
      metadata.pending_count ? `${plural(metadata.pending_count, "gate")} open` : undefined,
      spending(this.envelope),
      "Ctrl-C detaches",
    );
    const lines = underWay.slice(0, MAX_LIVE_STEPS).map((step) => stepLine(step, spinner));
    this.live?.draw([...lines, style.dim(`  ${summary}`)]);
  }
}
