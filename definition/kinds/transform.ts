import { callable, required } from "../../contracts/rules.js";
import type { Selector, StepBase } from "../step.js";
import { type Kind, LIGHT } from "./kind.js";

export interface TransformStep extends StepBase {
  kind: "transform";
  compute: Selector;
}

export const transformKind: Kind<TransformStep> = {
  rules: { compute: required(callable) },
  lists: () => [],
  weight: () => LIGHT,
  shape: "value",
  label: () => undefined,
};
