import { childPath } from "../../contracts/paths.js";
import { kinds, type Step } from "../../definition/kinds/index.js";
import type { Kind } from "../../definition/kinds/kind.js";
import type { Stage } from "../../definition/kinds/pipeline.js";
import { DEEPEST_PROBE, probeStage } from "../../definition/probe-stage.js";
import { finallyOf, type Workflow } from "../../definition/workflow.js";
import { type Box, finallyBox, type Lane } from "./outline.js";

export function outlineWorkflow(workflow: Workflow): Box[] {
  const closing = finallyOf(workflow);
  return [...outlineSteps(workflow.steps), ...(closing === undefined ? [] : [finallyBox(outlineSteps(closing))])];
}

/** The boxes of a list of steps. `depth` counts the fan-outs around it. */
function outlineSteps(steps: readonly Step[], depth = 0): Box[] {
  return steps.map((step) => {
    // A step that a body has returned is unchecked, and may have any kind.
    const kind = kinds.get(step.kind);
    const codes = step.catch?.codes?.join(", ");
    return {
      id: String(step.id),
      kind: step.kind,
      detail: kind?.label(step),
      lanes: kind === undefined ? [] : lanesOf(step, kind, depth),
      catch: step.catch && {
        ...lane(step.catch.steps, depth, codes ? `on ${codes}` : "on failure"),
        fails: step.catch.rethrow,
      },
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
  const steps = stages.map(probeStage);
  if (!steps.every((found) => found !== undefined)) return [];
  try {
    const [only] = steps;
    // A body that is a plain group is drawn without the group's box, since the fan-out has a frame already.
    const bare = steps.length === 1 && only?.kind === "group" && !only.catch && !only.compensate;
    const infix = bare ? `[]/${childPath("", String(only.id))}/` : "[]/";
    return [lane(bare ? only.steps : steps, depth + 1, "each item", infix)];
  } catch {
    // The body has used the placeholder item for something that a diagram needs, such as a list of steps.
    return [];
  }
}
