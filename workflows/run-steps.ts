import { childPath } from "../contracts/paths.js";
import type { Step } from "../definition/kinds/index.js";
import { runSequence, type Sequence } from "./children/segments.js";
import { inside, type RunContext } from "./context.js";
import { stopAt } from "./ended.js";
import { evaluate } from "./evaluate.js";
import { runStep } from "./run-step.js";
import type { Value } from "./value.js";

const contextAt = (list: RunContext, position: number): RunContext => inside(list, [position], { depth: list.depth });

export function stepSequence(steps: readonly Step[], ctx: RunContext): Sequence {
  const stepAt = (position: number): Step => steps[position] as Step;
  return {
    type: "steps",
    name: (position) => `${childPath(ctx.path, stepAt(position).id)}+`,
    has: (position) => position < steps.length,
    run: (position) => runStep(stepAt(position), contextAt(ctx, position)),
  };
}

/** Runs a list in order, and returns its last output. */
export function runSteps(steps: readonly Step[], ctx: RunContext): Promise<Value> {
  return steps.some((step) => step["~next"]) ? runRouted(steps, ctx) : runSequence(ctx, stepSequence(steps, ctx));
}

/** Runs a manifest's list, in which each step names the next. `max_steps` bounds it, so it needs no segments. */
async function runRouted(steps: readonly Step[], ctx: RunContext): Promise<Value> {
  const visits = steps.map(() => 0);
  for (let position = 0, taken = 1; ; taken++) {
    const step = steps[position] as Step;
    visits[position] = (visits[position] ?? 0) + 1;
    const output = await runStep(step, contextAt(ctx, position), visits[position]);
    const next = await nextOf(step, ctx, taken);
    position = next === undefined ? position + 1 : steps.findIndex(({ id }) => id === next);
    if (steps[position] === undefined) return output;
  }
}

export async function nextOf(step: Step, ctx: RunContext, taken: number): Promise<string | null | undefined> {
  try {
    return await evaluate(ctx, "next", (b) => step["~next"]?.(b, taken));
  } catch (thrown) {
    throw stopAt(childPath(ctx.path, step.id), thrown);
  }
}

/** Runs the side `taken` of a step. The steps of the `other` are recorded as skipped, unless both sides have their id. */
export function runSide<Side extends string>(
  step: { [S in Side]?: readonly Step[] },
  ctx: RunContext,
  taken: Side,
  other: Side,
): Promise<Value> {
  const steps = step[taken] ?? [];
  for (const { id, kind } of step[other] ?? []) {
    if (!steps.some((each) => each.id === id)) ctx.execution.records.skip(childPath(ctx.path, id), kind);
  }
  return runSteps(steps, inside(ctx, [taken]));
}
