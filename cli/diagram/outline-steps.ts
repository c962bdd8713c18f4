import { childPath } from "../../contracts/paths.js";
import type { Step } from "../../definition/kinds/index.js";
import { kinds } from "../../definition/kinds/index.js";
import type { Kind } from "../../definition/kinds/kind.js";
import type { Stage } from "../../definition/kinds/pipeline.js";
import type { Box, Lane } from "./outline.js";
import { probe } from "./probe.js";

/** A body may give a map with the same body, for as long as a tree of items goes on. */
const DEEPEST_PROBE = 4;

/** The boxes of a list of steps. `depth` counts the fan-outs around it. */
export function outlineSteps(steps: readonly Step[], depth = 0): Box[] {
  return steps.map((step) => {
    // A step that a body has returned is unchecked, and may have any kind.
    const kind = kinds.get(step.kind);
    const codes = step.catch?.codes?.join(", ");
    return {
      id: String(step.id),
      kind: step.kind,
      detail: kind?.label(step),
      lanes: kind === undefined ? [] : lanesOf(step, kind, depth),
      catch: step.catch && lane(step.catch.steps, depth, codes ? `on ${codes}` : "on failure"),
      compensate: step.compensate && lane([step.compensate], depth, "undo"),
    };
  });
}

function lane(steps: readonly Step[] = [], depth: number, label?: string, infix = "/"): Lane {
  return { label, infix, boxes: outlineSteps(steps, depth) };
}

function lanesOf(step: Step, kind: Kind<Step>, depth: number): Lane[] {
  if (kind.stages !== undefined) return itemLanes(kind.stages(step), depth);
  return kind.lists(step).map(({ steps, label, branch, repeats, fails }) => {
    const infix = branch === undefined ? (repeats ? "[]/" : "/") : `/${childPath("", branch)}/`;
    return { ...lane(steps, depth, label, infix), fails };
  });
}

function itemLanes(stages: readonly Stage[], depth: number): Lane[] {
  if (depth >= DEEPEST_PROBE) return [];
  const steps = stages.map((stage) => probe((any) => stage(any, any, any, any)));
  if (!steps.every((found) => found !== undefined)) return [];
  try {
    const [only] = steps;
    // A body's group says no more than the frame around the body does.
    const bare = steps.length === 1 && only?.kind === "group" && !only.catch && !only.compensate;
    return [
      lane(bare ? only.steps : steps, depth + 1, "each item", bare ? `[]/${childPath("", String(only.id))}/` : "[]/"),
    ];
  } catch {
    // The body has used the placeholder item for something that a diagram needs, such as a list of steps.
    return [];
  }
}
