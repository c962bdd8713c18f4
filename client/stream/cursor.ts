import { deflateRawSync, inflateRawSync } from "node:zlib";
import { RunError } from "../../contracts/errors.js";
import { isRecord } from "../../contracts/json.js";
import { describeValue } from "../../contracts/text.js";
import type { DescribedRun } from "../describe-run.js";

/** How much of one agent step's text has been yielded. Offsets count UTF-16 units of the step's whole text. */
export interface TextPosition {
  call: number;
  turn: number;
  generation: number;
  ended?: "whole" | "cut";
  /** Where the reply began, where this call's part of it began, and where the text ends. */
  reply: number;
  start: number;
  end: number;
}

/** How many of one workflow's events have been yielded. */
export interface StreamPosition {
  /** The time of the last step event, and its key among those of that instant. */
  at: number;
  last: string;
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

/** A cursor may come from a browser, so what it unpacks to is bounded. */
const MAX_BYTES = 16 * 1024 * 1024;

/** A `position` of `null` is past the run's end. */
export function writeCursor({ runId }: DescribedRun, position: StreamPosition | null): string {
  return deflateRawSync(JSON.stringify([1, runId, position]), { level: 1 }).toString("base64url");
}

const isText = (value: unknown): boolean =>
  isRecord(value) && ["call", "turn", "generation", "reply", "start", "end"].every((key) => isCount(value[key]));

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

function unpack(cursor: string): [runId: string, position: StreamPosition | null] | undefined {
  try {
    const json = inflateRawSync(Buffer.from(cursor, "base64url"), { maxOutputLength: MAX_BYTES }).toString();
    const [version, runId, position] = JSON.parse(json);
    return version === 1 && (position === null || isPosition(position)) ? [runId, position] : undefined;
  } catch {
    return undefined;
  }
}

export function readCursor(run: DescribedRun, cursor: string | undefined): StreamPosition | null {
  if (cursor === undefined) return startPosition();
  const [runId, position = null] = unpack(cursor) ?? [];
  if (runId === run.runId) return position;
  const problem =
    runId === undefined
      ? `must be the "cursor" of an event, not ${describeValue(cursor)}`
      : `is of another run than ${JSON.stringify(run.workflowId)}, or of an earlier run with that id`;
  throw new RunError("input_invalid", `the cursor ${problem}. Leave it out to stream from the start.`);
}
