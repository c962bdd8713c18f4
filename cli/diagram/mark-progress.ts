import type { Envelope, StepRecord } from "../../contracts/envelope.js";
import { childPath, withoutIndexes } from "../../contracts/paths.js";
import { kinds } from "../../definition/kinds/index.js";
import type { Box, BoxStatus, Lane } from "./outline.js";

/** A manifest's step is `review~2` on its second visit. */
const withoutIndexesOrVisits = (path: string): string => withoutIndexes(path).replace(/~\d+(?=$|[/[])/g, "");

/**
 * Returns the boxes, each with its step's status. A box for many steps is waiting, else failed, else running, else the
 * last's.
 */
export function markProgress(boxes: readonly Box[], { steps, metadata }: Envelope): Box[] {
  // Only a manifest has routes, and only its routes can come back to a step.
  const toBoxPath = boxes.some(({ routes }) => routes) ? withoutIndexesOrVisits : withoutIndexes;
  const records = new Map<string, StepRecord[]>();
  for (const record of steps) {
    const path = toBoxPath(record.id);
    records.set(path, [...(records.get(path) ?? []), record]);
  }
  const gates = (metadata.pending ?? []).map((gate) => toBoxPath(gate.step));
  const undone = new Set(metadata.compensation?.undone.map(toBoxPath));

  const mark = (box: Box, prefix: string, recordsInChild: boolean): Box => {
    // `childPath` escapes a `/` in the id.
    const path = toBoxPath(prefix + childPath("", box.id));
    const fanOutStarted = kinds.get(box.kind)?.stages !== undefined && records.has(path);
    // A `/` lane is the step's own catch or undo, and not an item's.
    const markLane = (lane: Lane): Lane => ({
      ...lane,
      boxes: lane.boxes.map((inner) =>
        mark(inner, path + lane.infix, recordsInChild || (fanOutStarted && lane.infix !== "/")),
      ),
    });
    // A gate in a step that is drawn as one box, such as a subworkflow, shows on that box.
    const showsGate = (gate: string): boolean =>
      gate === path || (box.lanes.length === 0 && (gate.startsWith(`${path}/`) || gate.startsWith(`${path}[]/`)));
    return {
      ...box,
      recordsInChild,
      lanes: box.lanes.map(markLane),
      catch: box.catch && markLane(box.catch),
      compensate: box.compensate && markLane(box.compensate),
      progress: progressOf(records.get(path) ?? [], gates.filter(showsGate).length, undone.has(path)),
    };
  };
  return boxes.map((box) => mark(box, "", false));
}

function progressOf(records: readonly StepRecord[], openGates: number, undone: boolean): BoxStatus | undefined {
  if (openGates > 0) return { status: "waiting", note: openGates > 1 ? `${openGates} gates` : undefined };
  const record =
    records.find(({ status }) => status === "failed") ??
    records.find(({ status }) => status === "running") ??
    records.at(-1);
  if (record === undefined) return undefined;
  const { status, error, status_detail, counts, attempts = 1, cached } = record;
  const notes = [
    error?.code ?? status_detail,
    counts && `${counts.succeeded} of ${counts.total}`,
    counts?.failed && `${counts.failed} failed`,
    records.length > 1 && `${records.length} times`,
    attempts > 1 && `${attempts} attempts`,
    cached && "cached",
    undone && "undone",
  ];
  return { status, note: notes.filter(Boolean).join(", ") };
}
