import { deflateRawSync, inflateRawSync } from "node:zlib";
import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { describeValue } from "../../contracts/text.js";
import { type DescribedRun, firstHistoryOf } from "../describe-run.js";

/** How much of one agent step's text has been yielded. Offsets count UTF-16 units of the step's whole text. */
export interface TextPosition {
  call: number;
  turn: number;
  generation: number;
  ended?: "whole" | "cut";
  restarted?: true;
  /** Where the reply began, where this call's part of it began, and where the text ends. */
  reply: number;
  start: number;
  end: number;
  /** How much of the text's start has been skipped. Events count from there. */
  skipped?: number;
  /** How much of this call's reasoning has been yielded. */
  reasoned?: number;
}

/** How many of one workflow's events have been yielded. */
export interface StreamPosition {
  /** The time of the last step event, and its key among those of that instant. */
  at: number;
  last: string;
  /** The tool event that goes before the next step event has been yielded. */
  told?: true;
  /** How many step events and gate events have been yielded. */
  steps: number;
  gates: number;
  /** How many children have been reached, in the order they started. `children` has the unfinished ones, by index. */
  taken: number;
  children: Record<number, StreamPosition>;
  /** By the digest of the path of each agent step that is under way. */
  texts: Record<string, TextPosition>;
}

export const startPosition = (): StreamPosition => ({
  at: 0,
  last: "",
  steps: 0,
  gates: 0,
  taken: 0,
  children: {},
  texts: {},
});

/**
 * The position at the start of the history that follows the one of `position`. Only the counts of gates and children
 * restart, and the numbers of the calls in a turn that an upgrade has found open.
 */
export const inNextHistory = (position: StreamPosition): StreamPosition => ({
  ...position,
  gates: 0,
  taken: 0,
  children: {},
  texts: Object.fromEntries(Object.entries(position.texts).map(([step, text]) => [step, { ...text, call: 0 }])),
});

/** A `position` in the root's history with the Temporal run id `history`. A `position` of `null` is past the run's end. */
export interface Cursor {
  history?: string;
  position: StreamPosition | null;
}

/** A cursor may come from a browser, so what it unpacks to is bounded. */
const MAX_BYTES = 16 * 1024 * 1024;

export function writeCursor(run: DescribedRun, { history = run.runId, position }: Cursor): string {
  const first = firstHistoryOf(run);
  const fields = [1, history, position, ...(first === history ? [] : [first])];
  return deflateRawSync(JSON.stringify(fields), { level: 1 }).toString("base64url");
}

const isText = (value: unknown): boolean =>
  isRecord(value) &&
  ["call", "turn", "generation", "reply", "start", "end"].every((key) => isCount(value[key])) &&
  ["skipped", "reasoned"].every((key) => isCount(value[key] ?? 0));

const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;

function isPosition(value: unknown): value is StreamPosition {
  if (!isRecord(value) || typeof value.last !== "string") return false;
  const { at, steps, gates, taken, children, texts } = value;
  return (
    [at, steps, gates, taken].every(isCount) &&
    isRecord(children) &&
    Object.values(children).every(isPosition) &&
    isRecord(texts) &&
    Object.values(texts).every(isText)
  );
}

function unpack(cursor: string): (Cursor & { first: string }) | undefined {
  try {
    const json = inflateRawSync(Buffer.from(cursor, "base64url"), { maxOutputLength: MAX_BYTES }).toString();
    const [version, history, position, first = history] = JSON.parse(json);
    return version === 1 && (position === null || isPosition(position)) ? { history, position, first } : undefined;
  } catch {
    return undefined;
  }
}

export function readCursor(run: DescribedRun, cursor: string | undefined): Cursor {
  if (cursor === undefined) return { position: startPosition() };
  const found = unpack(cursor);
  if (found === undefined) throw refusal(`must be the "cursor" of an event, not ${describeValue(cursor)}`);
  if (found.history !== run.runId && found.first !== firstHistoryOf(run)) throw ofAnotherRun(run);
  return found;
}

const refusal = (problem: string): RunError =>
  new RunError("input_invalid", `the cursor ${problem}. Leave it out to stream from the start.`);

export const ofAnotherRun = ({ workflowId }: DescribedRun): RunError =>
  refusal(`is of another run than ${JSON.stringify(workflowId)}, or of an earlier run with that id`);
