import { isRecord } from "../../contracts/json.js";
import { callable, flag, required, rule } from "../../contracts/rules.js";
import type { Selector, StepBase } from "../step.js";
import type { Workflow } from "../workflow.js";
import type { Kind } from "./kind.js";

export interface SubworkflowStep extends StepBase {
  kind: "subworkflow";
  workflow: Workflow;
  /** Default: the parent's input. */
  input?: Selector;
  /** Starts the workflow as a run of its own, and binds `{ runId }` without waiting for it. */
  detach?: boolean;
}

export const subworkflowKind: Kind<SubworkflowStep> = {
  rules: { workflow: required(rule("a workflow", isRecord)), input: callable, detach: flag },
  lists: () => [],
  workflows: ({ workflow, detach }) => [{ workflow, direct: !detach }],
  weight: () => 4,
  shape: "child",
  label: ({ workflow, detach }) => `${String(workflow.id)}${detach ? ", detached" : ""}`,
};
