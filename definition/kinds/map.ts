import { callable, integerFrom, required } from "../../contracts/rules.js";
import type { Bindings } from "../step.js";
import { type FanOutBase, fanOutConflict, fanOutRules } from "./fan-out.js";
import type { Step } from "./index.js";
import { HEAVY, type Kind } from "./kind.js";
import { atOnce } from "./labels.js";

export interface MapStep extends FanOutBase {
  kind: "map";
  body(item: unknown, index: number, b: Bindings): Step;
  /** Items in flight at once; 0 for no cap. Default: 1. */
  parallelism?: number;
}

export const mapKind: Kind<MapStep> = {
  rules: { ...fanOutRules, body: required(callable), parallelism: integerFrom(0) },
  conflict: fanOutConflict,
  lists: () => [],
  stages: (step) => [(item, index, _prev, b) => step.body(item, index, b)],
  weight: () => HEAVY,
  shape: "container",
  label: ({ parallelism = 1 }) => atOnce(parallelism),
};
