import { isRecord } from "../../contracts/json.js";
import { callable, required, rule } from "../../contracts/rules.js";
import type { Selector, StepBase } from "../step.js";
import type { Workflow } from "../workflow.js";
import type { Kind } from "./kind.js";

export interface SubworkflowStep extends StepBase {
  kind: "subworkflow";
  workflow: Workflow;
  /** Default: the parent's input. */
  input?: Selector;
}

export const subworkflowKind: Kind<SubworkflowStep> = {
  rules: { workflow: required(rule("a workflow", isRecord)), input: callable },
  lists: () => [],
  workflows: ({ workflow }) => [{ workflow, direct: true }],
  weight: () => 4,
  shape: "child",
  label: ({ workflow }) => String(workflow.id),
};
