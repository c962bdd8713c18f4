import type { Envelope, StepRecord } from "../../contracts/envelope.js";
import { childPath } from "../../contracts/paths.js";
import { kinds } from "../../definition/kinds/index.js";
import type { Box, BoxStatus, Lane } from "./outline.js";

const anyIndex = (path: string): string => path.replace(/\[\d+\]\//g, "[]/");

/** A manifest's step is `review~2` on its second visit. */
const anyIndexOrVisit = (path: string): string => anyIndex(path).replace(/~\d+(?=$|[/[])/g, "");

/** Gives each box the status of its step in a run. A box for many steps shows a failed or running one first. */
export function markProgress(boxes: readonly Box[], { steps, metadata }: Envelope): Box[] {
  const general = boxes.some(({ routes }) => routes) ? anyIndexOrVisit : anyIndex;
  const records = new Map<string, StepRecord[]>();
  for (const record of steps) {
    const path = general(record.id);
    records.set(path, [...(records.get(path) ?? []), record]);
  }
  const gates = (metadata.pending ?? []).map((gate) => general(gate.step));
  const undone = new Set(metadata.compensation?.undone.map(general));

  const mark = (box: Box, prefix: string, inItem: boolean): Box => {
    const path = general(prefix + childPath("", box.id));
    const fansOut = kinds.get(box.kind)?.stages !== undefined && records.has(path);
    const markLane = (lane: Lane): Lane => ({
      ...lane,
      boxes: lane.boxes.map((inner) => mark(inner, path + lane.infix, inItem || (fansOut && lane.infix !== "/"))),
    });
    // A gate in a step that is drawn as one box, such as a subworkflow, shows on that box.
    const showsGate = (gate: string): boolean =>
      gate === path || (box.lanes.length === 0 && (gate.startsWith(`${path}/`) || gate.startsWith(`${path}[]/`)));
    return {
      ...box,
      inItem,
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
