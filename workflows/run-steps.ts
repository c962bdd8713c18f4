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

/** Records the steps of the side that was not taken as skipped, unless the `taken` side has a step of the same id. */
export function skipSteps(
  steps: readonly Step[] | undefined,
  { execution, path }: RunContext,
  taken: readonly Step[] = [],
): void {
  for (const { id, kind } of steps ?? []) {
    if (!taken.some((step) => step.id === id)) execution.records.skip(childPath(path, id), kind);
  }
}
