import type { ItemCounts, LogEntry, StepRecord, StepStatus } from "../../contracts/envelope.js";
import { clip } from "../../contracts/text.js";
import { oneLine } from "../print.js";
import { style, widthOf } from "../style.js";
import { count, elapsed, facts } from "./format.js";

const marks: Record<StepStatus, string> = {
  pending: style.dim("·"),
  running: style.cyan("…"),
  succeeded: style.green("✓"),
  failed: style.red("✗"),
  skipped: style.dim("-"),
  cancelled: style.yellow("■"),
};

/** The width is fixed because lines are printed as steps end, before the longest path is known. */
const PATH_COLUMNS = 24;
const BAR_COLUMNS = 20;

export const isUnderWay = ({ status }: StepRecord): boolean => status === "running" || status === "pending";

const doneOf = ({ succeeded, failed, skipped = 0 }: ItemCounts): number => succeeded + failed + skipped;

export function itemsOf(counts: ItemCounts): string {
  const failed = counts.failed ? `, ${count(counts.failed)} failed` : "";
  const skipped = counts.skipped ? `, ${count(counts.skipped)} skipped` : "";
  return `${count(doneOf(counts))}/${count(counts.total)} items${failed}${skipped}`;
}

function bar(counts: ItemCounts): string {
  const filled = Math.min(BAR_COLUMNS, Math.floor((BAR_COLUMNS * doneOf(counts)) / Math.max(1, counts.total)));
  return `${style.cyan("━".repeat(filled))}${style.dim("─".repeat(BAR_COLUMNS - filled))} `;
}

/** One step in one line. With a `spinner`, it is a line that will be redrawn. */
export function stepLine(step: StepRecord, spinner?: string): string {
  const { id, type, status, counts, attempts = 1, error } = step;
  const path = oneLine(id);
  const details = facts(
    counts && `${spinner === undefined ? "" : bar(counts)}${itemsOf(counts)}`,
    status === "skipped" || status === "cancelled" ? status : style.dim(elapsed(step)),
    step.status_detail !== error?.code && step.status_detail,
    attempts > 1 && `${attempts} attempts`,
    step.cached && "cached",
    step.reused && "reused",
    error && style.red(clip(error.code, 60)),
  );
  const padding = " ".repeat(Math.max(0, PATH_COLUMNS - widthOf(path)));
  return `${spinner ?? marks[status]} ${path}${padding} ${style.dim(type.padEnd(11))} ${oneLine(details)}`;
}

export function logLine({ level, message, step }: LogEntry): string {
  const text = oneLine(step === undefined ? message : `${step}: ${message}`);
  return level === "info" ? style.dim(`  ${text}`) : `${(level === "warn" ? style.yellow : style.red)("!")} ${text}`;
}
