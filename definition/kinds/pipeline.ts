import { callable, integerFrom, listOf, required } from "../../contracts/rules.js";
import type { Bindings } from "../step.js";
import { type FanOutBase, fanOutConflict, fanOutRules } from "./fan-out.js";
import type { Step } from "./index.js";
import { HEAVY, type Kind } from "./kind.js";
import { atOnce } from "./labels.js";

// Declared as a method so that a stage may name the types of its `item` and `prev`, as a map's `body` may.
export type Stage = { stage(item: unknown, index: number, prev: unknown, b: Bindings): Step }["stage"];

export interface PipelineStep extends FanOutBase {
  kind: "pipeline";
  stages: readonly Stage[];
  /** Items in flight at once. Default: no cap. */
  concurrency?: number;
}

export const pipelineKind: Kind<PipelineStep> = {
  rules: { ...fanOutRules, stages: required(listOf(callable, 1)), concurrency: integerFrom(0) },
  conflict: fanOutConflict,
  lists: () => [],
  stages: ({ stages }) => stages,
  weight: () => HEAVY,
  shape: "container",
  label: ({ concurrency = 0 }) => atOnce(concurrency),
};
