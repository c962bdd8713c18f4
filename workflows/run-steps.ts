import { childPath } from "../contracts/paths.js";
import type { Step } from "../definition/kinds/index.js";
import { movedOn } from "./checkpoints/frame.js";
import { runSequence, type Sequence } from "./children/segments.js";
import { inside, type RunContext } from "./context.js";
import { stopAt } from "./ended.js";
import { evaluate } from "./evaluate.js";
import { runStep } from "./run-step.js";
import type { Value } from "./value.js";

function contextAt(ctx: RunContext, list: readonly Step[], position: number): RunContext {
  return { ...ctx, address: { parent: ctx.address, hops: [(list[position] as Step).id], list } };
}

function positionOf(steps: readonly Step[], id: string | number): number {
  const position = steps.findIndex((step) => step.id === id);
  if (position === -1) throw movedOn(String(id));
  return position;
}

export function stepSequence(steps: readonly Step[], ctx: RunContext): Sequence {
  const stepAt = (position: number): Step => steps[position] as Step;
  return {
    type: "steps",
    name: (position) => `${childPath(ctx.path, stepAt(position).id)}+`,
    keyOf: (position) => stepAt(position).id,
    positionOf: (id) => positionOf(steps, id),
    has: (position) => position < steps.length,
    run: (position) => runStep(stepAt(position), contextAt(ctx, steps, position)),
  };
}

/** Runs a list in order, and returns its last output. */
export function runSteps(steps: readonly Step[], outer: RunContext): Promise<Value> {
  const ctx = outer.frame === undefined ? outer : { ...outer, frame: outer.frame.enter("steps") };
  return steps.some((step) => step["~next"]) ? runRouted(steps, ctx) : runSequence(ctx, stepSequence(steps, ctx));
}

/** How far a routed list has come: its next step, that step's number, and how often each has been visited before. */
interface Route {
  at: string;
  taken: number;
  visits: [id: string, count: number][];
}

/** Runs a manifest's list, in which each step names the next. `max_steps` bounds it, so it needs no segments. */
async function runRouted(steps: readonly Step[], ctx: RunContext): Promise<Value> {
  const { frame, execution } = ctx;
  const reached = frame?.recall<Route>();
  const visits = new Map(reached?.visits);
  const first = reached?.taken ?? 1;
  for (let position = reached === undefined ? 0 : positionOf(steps, reached.at), taken = first; ; taken++) {
    const step = steps[position] as Step;
    frame?.keep<Route>({ at: step.id, taken, visits: [...visits] });
    if (frame !== undefined && taken > first && execution.continuation.due) await execution.continuation.tryAt(ctx);
    const visit = (visits.get(step.id) ?? 0) + 1;
    visits.set(step.id, visit);
    const output = await runStep(step, contextAt(ctx, steps, position), visit);
    const next = await nextOf(step, ctx, taken);
    position = next === undefined ? position + 1 : steps.findIndex(({ id }) => id === next);
    if (steps[position] === undefined) return output;
  }
}

export async function nextOf(step: Step, ctx: RunContext, taken: number): Promise<string | null | undefined> {
  try {
    return await evaluate(ctx, "next", (b) => step["~next"]?.(b, taken), taken);
  } catch (thrown) {
    throw stopAt(childPath(ctx.path, step.id), thrown);
  }
}

/**
 * Runs the side `taken` of a step. The steps of the `other` are recorded as skipped, unless both sides have their id. The
 * step's frame must have kept the `side`.
 */
export function runSide<Side extends string>(
  step: { [S in Side]?: readonly Step[] },
  ctx: RunContext,
  taken: Side,
  other: Side,
): Promise<Value> {
  const steps = step[taken] ?? [];
  const recorded = ctx.frame?.recall<{ side?: Side }>()?.side !== undefined;
  for (const { id, kind } of recorded ? [] : (step[other] ?? [])) {
    if (!steps.some((each) => each.id === id)) ctx.execution.records.skip(childPath(ctx.path, id), kind);
  }
  return runSteps(steps, inside(ctx, [taken]));
}
