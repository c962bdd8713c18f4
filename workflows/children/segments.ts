import type { RunContext } from "../context.js";
import { Value } from "../value.js";
import type { Outcome } from "./protocol.js";
import { resultOf, runChild } from "./run-child.js";

/** A list of steps, or a loop's iterations: work that is done one position at a time. */
export interface Sequence {
  type: "steps" | "iterations";
  /** Names the child that starts at `position`. */
  name(position: number): string;
  /** Names `position` in a checkpoint, and finds it again. */
  keyOf(position: number): string | number;
  positionOf(key: string | number): number;
  /** Whether there is work at `position`. */
  has(position: number): boolean | Promise<boolean>;
  run(position: number): Promise<Value>;
}

/** A segment stops at this `fullness`, which is below 1 so that its own steps seldom need segments in turn. */
const SEGMENT_FULLNESS = 0.8;

/**
 * Runs a sequence, and returns its last output. Once this workflow's history is full, it takes a checkpoint. Where it
 * cannot, the work goes on in a segment: a child that runs until its own history is full, and hands back its bindings.
 * The workflow then tries again.
 */
export async function runSequence(ctx: RunContext, sequence: Sequence): Promise<Value> {
  const { frame, execution } = ctx;
  const reached = frame?.recall<{ at: string | number }>()?.at;
  let position = reached === undefined ? 0 : sequence.positionOf(reached);
  // There was work at the checkpoint's position, so `has` is not asked again.
  let last = reached === undefined ? undefined : await sequence.run(position++);
  for (let more = false; more || (await sequence.has(position)); ) {
    more = false;
    frame?.keep({ at: sequence.keyOf(position) });
    if (frame !== undefined && execution.continuation.due) await execution.continuation.waitAt(ctx);
    if (execution.pacer.fullness() < 1) {
      last = await sequence.run(position++);
      continue;
    }
    const segment = await runChild(ctx, {
      name: sequence.name(position),
      type: `${ctx.workflow}:segment`,
      work: { type: sequence.type, from: position },
    });
    execution.records.adopt(segment);
    const { outcome } = segment;
    for (const [key, encoded] of outcome.bindings ?? []) ctx.scope.set(key, new Value(encoded));
    last = resultOf(ctx, outcome);
    position = outcome.next as number;
    more = outcome.more === true;
  }
  return last ?? Value.of(undefined);
}

/** Where a segment has stopped, and whether it has found work there. */
export type SegmentEnd = Pick<Outcome, "next" | "more">;

/** A child's part of a sequence. Its parent has found that there is work at `from`. */
export async function runSegment(
  { execution: { pacer, host } }: RunContext,
  sequence: Sequence,
  from: number,
): Promise<{ value: Value } & SegmentEnd> {
  for (let next = from; ; ) {
    const value = await sequence.run(next++);
    const isFull = pacer.fullness() >= SEGMENT_FULLNESS;
    // A full segment still asks, or its parent would load what a loop's `while` reads after every one of them.
    const asks = !isFull || host.patched("perdure-segment-asks");
    if (!asks || !(await sequence.has(next))) return { value, next };
    if (isFull) return { value, next, more: true };
  }
}
