import type { Envelope } from "../contracts/envelope.js";
import { encodeValue } from "../contracts/values.js";
import { exitCodeOfError, exitCodes } from "./exit.js";
import { note, oneLine, print, printJson } from "./print.js";
import { style } from "./style.js";
import { elapsed, facts, spending, styledStatus } from "./view/format.js";
import { failureLines, refSections } from "./view/status-lines.js";

/** Prints an envelope that the client gave, with its result in wire form again: JSON has no `Date` or `Map`. */
export function printEnvelope(envelope: Envelope): void {
  const outputs = { ...envelope.outputs };
  if ("result" in outputs) outputs.result = encodeValue(outputs.result).wire;
  printJson({ ...envelope, outputs });
}

export function exitCodeOfRun({ status, error }: Envelope): number {
  if (status === "succeeded" || status === "skipped") return exitCodes.success;
  return exitCodeOfError({ code: error.code, step: error.data?.step || undefined });
}

/** Says how a run ended on stderr, prints its result or its envelope on stdout, and sets the exit code. */
export function reportEnd(envelope: Envelope, { json }: { json?: boolean }): void {
  const { run_id, status, timestamps, outputs } = envelope;
  const mark = status === "succeeded" ? style.green("✓") : status === "skipped" ? style.dim("-") : style.red("✗");
  const heading = `${mark} ${style.bold(oneLine(run_id))} ${styledStatus(status)}`;
  const summary = facts(heading, style.dim(elapsed(timestamps)), spending(envelope));
  note([...refSections(envelope), "", summary, ...failureLines(envelope)].join("\n"));

  if (json) printEnvelope(envelope);
  else if (typeof outputs.result === "string") print(outputs.result.replace(/\n$/, ""));
  else if (outputs.result !== undefined) printJson(encodeValue(outputs.result).wire);
  process.exitCode = exitCodeOfRun(envelope);
}
