import type { Envelope } from "../../contracts/envelope.js";
import { FINALLY } from "../../definition/workflow.js";
import { type Box, finallyBox, type Lane } from "./outline.js";

/** The boxes of the steps that a run has reached, from its records alone. A loop's iterations share their boxes. */
export function outlineRecords({ steps, metadata: { compensation } }: Envelope): Box[] {
  const top: Box[] = [];
  const seen = new Map<string, Box>();
  // Skipped steps are left out, or a branch's untaken side would seem to follow the side that was taken.
  for (const { id: path, type: kind } of steps.filter(({ status }) => status !== "skipped")) {
    if (path.startsWith(`${FINALLY}/`) && !seen.has(FINALLY)) {
      const closing = finallyBox([]);
      top.push(closing);
      seen.set(FINALLY, closing);
    }
    const { siblings, segment } = findParent(path, seen) ?? { siblings: top, segment: path };
    const id = segment.replaceAll("%2F", "/");
    const box = siblings.find((sibling) => sibling.id === id) ?? { id, kind, lanes: [] };
    if (!siblings.includes(box)) siblings.push(box);
    seen.set(path, box);
  }
  for (const path of [...(compensation?.undone ?? []), ...(compensation?.failed ?? []).map(({ step }) => step)]) {
    const box = seen.get(path);
    if (box !== undefined && box.compensate === undefined) setCompensationAside(box);
  }
  return top;
}

/** A compensation is recorded as the last step inside the step that it undoes. */
function setCompensationAside(box: Box): void {
  const undo = box.lanes.find(({ infix }) => infix === "/")?.boxes.pop();
  if (undo === undefined) return;
  box.compensate = { label: "undo", infix: "/", boxes: [undo] };
  box.lanes = box.lanes.filter(({ boxes }) => boxes.length > 0);
}

const indexed = /^\[\d+\]\//;

/** Finds the list that a step belongs in. An id may hold `[`, so its parent is the longest known prefix of its path. */
function findParent(path: string, seen: ReadonlyMap<string, Box>): { siblings: Box[]; segment: string } | undefined {
  for (let end = path.length - 1; end > 0; end--) {
    const parent = "/[".includes(path.charAt(end)) ? seen.get(path.slice(0, end)) : undefined;
    if (parent === undefined) continue;
    const rest = path.slice(end);
    const [infix] =
      (["parallel", "race"].includes(parent.kind) ? /^\/[^/]*\//.exec(rest) : null) ??
      indexed.exec(rest) ??
      /^\//.exec(rest) ??
      [];
    if (infix !== undefined) return { siblings: laneOf(parent, infix).boxes, segment: rest.slice(infix.length) };
  }
  return undefined;
}

function laneOf(parent: Box, found: string): Lane {
  const infix = found.replace(indexed, "[]/");
  const label = infix === "[]/" ? (parent.kind === "loop" ? "while" : "each item") : infix.slice(1, -1) || undefined;
  const lane = parent.lanes.find((known) => known.infix === infix) ?? { label, infix, boxes: [] };
  if (!parent.lanes.includes(lane)) parent.lanes.push(lane);
  return lane;
}
