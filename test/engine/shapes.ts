import fc from "fast-check";
import type { Shape } from "./fixtures/generated.js";

const fails = fc.integer({ min: 0, max: 4 }).map((n) => n === 0);
const leaf = fc.record({
  kind: fc.constantFrom("tool", "tool", "tool", "transform", "approval", "suspend", "quorum"),
  fails,
  undoable: fc.boolean(),
});

function shapeOf(depth: number): fc.Arbitrary<unknown> {
  if (depth === 0) return leaf;
  const step = shapeOf(depth - 1);
  const steps = fc.array(step, { minLength: 1, maxLength: 2 });
  const fanOut = {
    items: fc.nat(3),
    steps,
    collect: fc.boolean(),
    cap: fc.nat(2),
    shardSize: fc.integer({ min: 1, max: 3 }),
  };
  return fc.oneof(
    leaf,
    fc.record({ kind: fc.constantFrom("group", "subworkflow", "loop"), steps }),
    fc.record({ kind: fc.constantFrom("branch", "parallel", "race", "race", "finally"), steps, others: steps }),
    fc.record({ kind: fc.constantFrom("catch", "rethrow"), step, steps }),
    fc.record({ kind: fc.constantFrom("map", "pipeline"), ...fanOut }),
  );
}

export const sampleShapes = (seed: number, numRuns: number) =>
  fc.sample(fc.array(shapeOf(3), { minLength: 1, maxLength: 3 }), { seed, numRuns, unbiased: true }) as Shape[][];
