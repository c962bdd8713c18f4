import type { Envelope } from "../contracts/envelope.js";
import { isOpenStatus } from "../contracts/run-status.js";
import { canAsk } from "./ask-at-gate.js";
import type { Connected } from "./connect.js";
import { exitCodes } from "./exit.js";
import { GateQuestions, gateKey } from "./gate-questions.js";
import { ParkDetector } from "./park-detector.js";
import { note, oneLine } from "./print.js";
import { printEnvelope, reportEnd } from "./report.js";
import type { AcquiredServer } from "./server.js";
import { shellCommand } from "./shell.js";
import { style } from "./style.js";
import { gateHeading, openGates } from "./view/gate-lines.js";
import { ProgressView } from "./view/progress.js";
import { stallAdvice, waitAdvice } from "./view/status-lines.js";
import { LiveEvents } from "./watch-events.js";
import { watchRun } from "./watch-run.js";

export interface FollowOptions {
  /** When this aborts, the command stops following, and the run goes on. */
  interrupted: AbortSignal;
  json?: boolean;
  /**
   * `"answer"` asks on a terminal, and otherwise leaves a parked run with exit code 3. `"wait"` never answers, and also
   * shows the steps of children and the text of agents.
   */
  atGates: "answer" | "wait";
  /** The command that the user is told to continue with. Default: `status --watch`. */
  continueCommand?: string;
  /** Whether this process is the run's worker. The run then pauses when we exit, and `no_worker` is not reported. */
  serving?: boolean;
}

const MAX_HEADINGS = 5;

export function noteRun({ uiUrl, namespace }: AcquiredServer, runId: string): void {
  note(`${style.dim("run")}     ${style.bold(oneLine(runId))}`);
  if (uiUrl)
    note(
      `${style.dim("Web UI")}  ${uiUrl}/namespaces/${namespace}/workflows/${encodeURIComponent(runId.toWellFormed())}`,
    );
  note();
}

/** Shows a run's progress until it ends, parks or we are interrupted; then says which, and sets the exit code. */
export async function follow(connected: Connected, runId: string, options: FollowOptions): Promise<void> {
  const envelope = await showProgress(connected, runId, options);
  if (envelope !== undefined && !isOpenStatus(envelope.status)) return reportEnd(envelope, options);

  const continueCommand = `  ${style.cyan(options.continueCommand ?? shellCommand("status", [runId], { watch: true }))}`;
  const name = style.bold(oneLine(runId));
  if (options.interrupted.aborted || envelope === undefined) {
    note(
      `\nDetached. ${name} is intact${options.serving ? ", and waits for a worker" : ""}. To go on:\n${continueCommand}`,
    );
    process.exitCode = exitCodes.interrupted;
  } else {
    const gates = await openGates(connected.context, envelope);
    note([...gates, "", `${name} is parked. Answer as above, then go on with:`, continueCommand].join("\n"));
    process.exitCode = exitCodes.parked;
  }
  if (options.json && envelope !== undefined) printEnvelope(envelope);
}

/** Returns the last envelope that was seen. */
async function showProgress(
  connected: Connected,
  runId: string,
  { interrupted, atGates, serving }: FollowOptions,
): Promise<Envelope | undefined> {
  const progress = new ProgressView();
  const questions = atGates === "answer" && canAsk() ? new GateQuestions(connected, runId) : undefined;
  const parkDetector = new ParkDetector(connected.context);
  const events = atGates === "wait" ? new LiveEvents(connected.context, runId, interrupted) : undefined;
  let last: Envelope | undefined;
  try {
    for await (const envelope of watchRun(connected, runId, interrupted)) {
      const stalled = envelope.status === "stalled";
      if (stalled && serving && envelope.status_detail === "no_worker") continue;
      const before = last;
      last = envelope;
      const gates = envelope.metadata.pending ?? [];

      await questions?.review(gates);
      if (questions?.asking) continue;
      if (!isOpenStatus(envelope.status)) await events?.ended;
      progress.show(events?.withoutEnded(envelope) ?? envelope);
      if (stalled && before?.status !== "stalled") note(style.yellow("! ") + stallAdvice(envelope));
      const waits = waitAdvice(envelope);
      if (waits !== undefined && waits !== (before && waitAdvice(before))) note(style.yellow("! ") + waits);
      if (atGates === "wait") noteOpenedGates(envelope, before);
      questions?.askNext(gates, () => progress.pause());

      const unanswerable = atGates === "answer" && (questions?.allDeferred(gates) ?? true);
      if (unanswerable && (await parkDetector.isParked(envelope))) break;
    }
    return last;
  } finally {
    await questions?.withdraw();
    await events?.close();
    progress.close();
  }
}

function noteOpenedGates({ metadata: { pending = [] } }: Envelope, before: Envelope | undefined): void {
  const known = new Set(before?.metadata.pending?.map(gateKey));
  const opened = pending.filter((gate) => !known.has(gateKey(gate)));
  for (const gate of opened.slice(0, MAX_HEADINGS)) note(gateHeading(gate));
  if (opened.length > MAX_HEADINGS) note(`  … and ${opened.length - MAX_HEADINGS} more`);
}
