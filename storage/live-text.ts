// An agent's live text goes from workers to clients through storage, since history is too small and too slow for it. A
// worker writes one object for each model call when the call ends. A client that streams a run also writes a watch
// request, and while that is valid, workers rewrite the object as the text arrives.
import { sha256 } from "./content.js";
import { SCRATCH_AREA, type Storage } from "./storage.js";

/** What one attempt at a model call has said so far. It grows, and is emptied if the attempt fails. */
export interface CallText {
  v: 1;
  turn: number;
  generation: number;
  /** Whether this text replaces a reply that was cut off. */
  replaces: boolean;
  thread?: string;
  startedAt: number;
  text: string;
  /** What the model has thought or commented beside its answer. It only grows. */
  reasoning?: string;
  /** The text has been replaced, which happens at most once: its start turned out to be reasoning. */
  restarted?: true;
  /** `"cut"` if a later call may continue it. Absent while it is arriving, and if it failed. */
  ended?: "whole" | "cut";
  /** For each time that it has been written: when, and the lengths of its text and its reasoning then. */
  writes?: [at: number, text: number, reasoning: number][];
}

/** Returns a call's text as it had been written before `time`. */
export function textBefore(call: CallText, time: number): CallText {
  const { writes = [], text, reasoning } = call;
  if (writes.every(([at]) => at < time)) return call;
  const [, said = 0, thought = 0] = writes.findLast(([at]) => at < time) ?? [];
  return { ...call, text: text.slice(0, said), reasoning: reasoning?.slice(0, thought), ended: undefined };
}

/** A step, in the Temporal run of the workflow that holds it. */
export interface StepRef {
  runId: string;
  step: string;
}

/** How long a watch request is valid. It is long, so that a difference between clocks does not matter. */
export const WATCH_MS = 120_000;

// Keys end in 36 hexadecimal digits, because `perdure gc` removes old scratch objects with such names.
const watchKey = (runId: string): string => `${SCRATCH_AREA}/watched/${sha256(runId).slice(0, 36)}`;

function prefixOf({ runId, step }: StepRef): string {
  const hash = sha256(`${runId}\n${step}`);
  return `${SCRATCH_AREA}/text/${hash.slice(0, 2)}/${hash.slice(0, 28)}`;
}

const callKey = (stepRef: StepRef, call: number): string => prefixOf(stepRef) + call.toString(16).padStart(8, "0");

/** `call` is the number of the attempt's activity, which orders the calls of a step. */
export function putCallText(storage: Storage, stepRef: StepRef, call: number, text: CallText): Promise<void> {
  return storage.put(callKey(stepRef, call), Buffer.from(JSON.stringify(text)));
}

/** A step's calls in order, from the one numbered `from`. */
export async function* callTexts(storage: Storage, stepRef: StepRef, from: number): AsyncIterable<[number, CallText]> {
  const calls: number[] = [];
  for await (const { key } of storage.list(prefixOf(stepRef))) calls.push(Number.parseInt(key.slice(-8), 16));
  for (const call of calls.filter((each) => each >= from).sort((a, b) => a - b)) {
    const bytes = await storage.get(callKey(stepRef, call));
    const text = bytes && JSON.parse(Buffer.from(bytes).toString());
    if (text?.v === 1) yield [call, text];
  }
}

/** Asks workers to write the text of a workflow's calls as it arrives, and not only once it is whole. */
export function askToWatch(storage: Storage, runId: string): Promise<void> {
  return storage.put(watchKey(runId), Buffer.from(JSON.stringify({ v: 1, until: Date.now() + WATCH_MS })));
}

export async function isWatched(storage: Storage, runId: string): Promise<boolean> {
  const bytes = await storage.get(watchKey(runId));
  return bytes !== undefined && JSON.parse(Buffer.from(bytes).toString()).until > Date.now();
}
