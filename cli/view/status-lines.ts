import type { Envelope, Ref } from "../../contracts/envelope.js";
import { encodeValue } from "../../contracts/values.js";
import { oneLine } from "../print.js";
import { shellCommand } from "../shell.js";
import { style } from "../style.js";
import { labelledTable, table } from "../table.js";
import { elapsed, facts, indent, localTime, plural, preview, spending, styledStatus, tagsText } from "./format.js";
import { logLine, stepLine } from "./step-line.js";

const MAX_STEPS = 40;
const MAX_ENTRIES = 10;

/** The last of some entries under a title, and how many came before them. Nothing, if there are none. */
function section<T>(title: string, entries: T[], line: (entry: T) => string, most: number, omitted = 0): string[] {
  if (entries.length === 0) return [];
  const hidden = Math.max(0, entries.length - most) + omitted;
  const heading = style.bold(title) + (hidden > 0 ? style.dim(` (${hidden} not shown)`) : "");
  return ["", heading, ...entries.slice(-most).map(line)];
}

function refLine({ type, label, url, path, id, description }: Ref): string {
  return `  ${oneLine(facts(label, type && style.dim(type), url ?? path ?? id, description))}`;
}

function citationLine(ref: Ref): string {
  const { held, label, path, description, step } = ref;
  if (typeof held !== "boolean") return refLine(ref);
  const origin = typeof step === "string" && style.dim(step);
  return `${held ? style.green("✓") : style.red("✗")} ${oneLine(facts(label, path, description, origin))}`;
}

/** Citations that did not hold come last, since a long list shows only its end. */
function evidenceSection(refs: Ref[], omitted?: number): string[] {
  const missed = refs.filter(({ held }) => held === false);
  const held = refs.filter(({ held }) => held === true).length;
  const title = held + missed.length > 0 ? `Evidence (${held} held, ${missed.length} not held)` : "Evidence";
  const ordered = [...refs.filter(({ held }) => held !== false), ...missed];
  return section(title, ordered, citationLine, MAX_ENTRIES, omitted);
}

export function refSections({ artifact_refs, evidence_refs, metadata: { omitted } }: Envelope): string[] {
  // A file that several steps have written is listed once.
  const artifacts = [...new Set(artifact_refs.map(refLine))];
  return [
    ...section("Artifacts", artifacts, (line) => line, MAX_ENTRIES, omitted?.artifact_refs),
    ...evidenceSection(evidence_refs, omitted?.evidence_refs),
  ];
}

/** Why a run failed, was cancelled or was skipped, and what was undone. */
export function failureLines({
  error,
  cancellation,
  metadata: { compensation, superseded_by: later },
}: Envelope): string[] {
  return [
    error.message ?? error.code,
    typeof error.data?.location === "string" ? `at ${error.data.location}` : undefined,
    cancellation.reason && `Cancelled: ${cancellation.reason}`,
    typeof later === "string" ? `The later run ${oneLine(later)} goes on in its place.` : undefined,
    compensation?.undone_count ? `${plural(compensation.undone_count, "step")} undone.` : undefined,
    ...(compensation?.failed ?? []).map(({ step, message, possibly }) =>
      style.red(`${possibly ? "" : "Not undone: "}${step}: ${message}`),
    ),
  ].flatMap((line) => (line ? indent(line) : []));
}

/** The two commands that give a run a worker. */
export function howToServe(runId: string): string {
  return table([
    ["", style.cyan(`${shellCommand("run", [], { id: runId })} <paths…>`), style.dim("follows this run")],
    ["", style.cyan(`${shellCommand("worker")} <paths…>`), style.dim("serves every run")],
  ]).join("\n");
}

/** What is wrong with a stalled run, and what to do. */
export function stallAdvice({ run_id, status_detail, metadata: { task_failure: failure } }: Envelope): string {
  if (status_detail === "no_worker")
    return `No worker serves this run. It goes on when one does:\n${howToServe(run_id)}`;
  const what = failure === undefined || failure.run_id === run_id ? "this run" : `its child ${oneLine(failure.run_id)}`;
  return [
    `A worker takes ${what}, but cannot run its code.`,
    ...indent(failure?.message ?? "The worker's log and the Web UI say why."),
    "Temporal keeps trying, so the run goes on once the cause is mended.",
  ].join("\n");
}

/** Says why a run starts no step, if it is paused or queued. */
export function waitAdvice({ run_id, status, status_detail }: Envelope): string | undefined {
  if (status_detail === "paused")
    return `The run is paused. To go on: ${style.cyan(shellCommand("unpause", [run_id]))}`;
  if (status === "queued") return "The run is queued, until its workflow's concurrency or debounce lets it begin.";
}

/** Returns the lines of `perdure status`. `gates` holds the lines that show the run's open gates. */
export function statusLines(envelope: Envelope, gates: string[]): string[] {
  const { status, status_detail: detail, timestamps, metadata, outputs } = envelope;
  const { started_at: started, ended_at: ended } = timestamps;
  const last = typeof metadata.last_status === "string" && `last seen ${metadata.last_status}`;
  const age = ended ? `took ${elapsed(timestamps)}` : `${elapsed(timestamps)} ago`;
  const heading = labelledTable({
    run: style.bold(envelope.run_id),
    workflow: envelope.provenance.workflow_id,
    "part of": envelope.parent_run_id,
    status: facts(styledStatus(status), detail, last),
    started: started && facts(localTime(started), age),
    tags: tagsText(metadata.tags),
    cost: spending(envelope),
  });
  const failure = failureLines(envelope);
  const advice = status === "stalled" ? stallAdvice(envelope) : waitAdvice(envelope);
  const result = outputs.result === undefined ? undefined : preview(encodeValue(outputs.result).wire);
  return [
    ...heading,
    ...section("Steps", envelope.steps, (step) => stepLine(step), MAX_STEPS, metadata.omitted?.steps),
    ...section("Log", envelope.logs, logLine, MAX_ENTRIES, metadata.omitted?.logs),
    ...refSections(envelope),
    ...gates,
    ...(failure.length > 0 ? ["", style.bold("Why it ended"), ...failure] : []),
    ...(result === undefined ? [] : ["", style.bold("Result"), ...indent(result)]),
    ...(advice === undefined ? [] : ["", advice]),
  ];
}
