import { isOpenStatus } from "../contracts/run-status.js";
import type { Connected } from "./connect.js";
import { follow, noteRun } from "./follow.js";
import { interruption } from "./interrupt.js";
import { note, oneLine, print } from "./print.js";
import { exitCodeOfRun, printEnvelope } from "./report.js";
import { styledStatus } from "./view/format.js";
import { failureLines, stallAdvice } from "./view/status-lines.js";

/** What a command does once it has started a run for some worker to serve: print its id, or follow it. */
export async function reportStart(
  connected: Connected,
  runId: string,
  { wait, json }: { wait?: boolean; json?: boolean },
): Promise<void> {
  if (wait) {
    const interrupted = interruption();
    noteRun(connected.server, runId);
    return follow(connected, runId, { interrupted, json, atGates: "answer" });
  }
  if (!json) print(oneLine(runId));

  // One status call reveals a misspelt workflow, a wrong input or a missing worker.
  const envelope = await connected.client.status(runId);
  if (json) printEnvelope(envelope);
  if (envelope.status === "stalled") note(stallAdvice(envelope));
  if (isOpenStatus(envelope.status)) return;
  note([`The run has ended: ${styledStatus(envelope.status)}`, ...failureLines(envelope)].join("\n"));
  process.exitCode = exitCodeOfRun(envelope);
}
