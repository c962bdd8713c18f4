import { isRecord } from "../../contracts/json.js";
import { childPath } from "../../contracts/paths.js";
import { kinds, type Step } from "../../definition/kinds/index.js";
import type { Kind } from "../../definition/kinds/kind.js";
import type { Stage } from "../../definition/kinds/pipeline.js";
import type { Bindings } from "../../definition/step.js";
import type { Box, Lane } from "./outline.js";

/** Limits how many nested fan-outs are drawn, since a recursive body returns a map with the same body again. */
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
    // A body that is a plain group is drawn without the group's box, since the fan-out has a frame already.
    const bare = steps.length === 1 && only?.kind === "group" && !only.catch && !only.compensate;
    const infix = bare ? `[]/${childPath("", String(only.id))}/` : "[]/";
    return [lane(bare ? only.steps : steps, depth + 1, "each item", infix)];
  } catch {
    // The body has used the placeholder item for something that a diagram needs, such as a list of steps.
    return [];
  }
}

/** Stops a body that would loop for ever over the placeholder item, as `while (item.next)` does. */
const MOST_READS = 10_000;

/**
 * Returns the step that a body or a stage gives when it is called with a placeholder, on which every read and call
 * succeeds. Calling it is safe because it must be pure. Returns `undefined` if it needs a real item.
 */
function probe(produce: (anything: Bindings & number) => Step): Step | undefined {
  let reads = 0;
  const anything: Bindings & number = new Proxy(() => undefined, {
    apply: () => anything,
    get(_target, key): unknown {
      if (++reads > MOST_READS) throw new Error("the stand-in was read too often");
      if (key === Symbol.toPrimitive) return () => "…";
      return key === Symbol.iterator ? () => [anything, anything, anything].values() : anything;
    },
  }) as never;
  try {
    const step = produce(anything);
    return isRecord(step) && typeof step.kind === "string" ? step : undefined;
  } catch {
    return undefined;
  }
}
