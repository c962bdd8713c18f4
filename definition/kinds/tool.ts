import { callable, flag, required } from "../../contracts/rules.js";
import { type StepApproval, stepApprovalRule } from "../approval.js";
import type { Selector, StepBase } from "../step.js";
import { type CallPolicy, isUnrepeatable } from "../tool.js";
import type { ToolChoice } from "../tool-route.js";
import { callPolicyRules, missingDriver, toolRouteRules } from "../tool-rules.js";
import { type Kind, LIGHT } from "./kind.js";

/** What a step may override of its tool's policy. */
export interface StepCallPolicy extends Omit<CallPolicy, "approval"> {
  approval?: StepApproval;
}

export interface ToolStep extends StepBase, ToolChoice, StepCallPolicy {
  kind: "tool";
  input: Selector;
  context?: Selector;
  cacheable?: boolean;
}

export const toolKind: Kind<ToolStep> = {
  rules: {
    ...toolRouteRules,
    input: required(callable),
    context: callable,
    cacheable: flag,
    ...callPolicyRules,
    approval: stepApprovalRule,
  },
  conflict: ({ tool, candidates, dispatch = tool.dispatch }) =>
    dispatch === "local" && isUnrepeatable(tool)
      ? `"${tool.id}" mutates and is not idempotent, so it cannot have dispatch "local": a lost call would ` +
        'leave no trace. Use "activity" or "batch"'
      : missingDriver({ tool, candidates }),
  lists: () => [],
  gates: ["approval"],
  weight({ tool, cacheable, approval = tool.approval ?? "auto", dispatch = tool.dispatch }) {
    const call = dispatch === "batch" ? LIGHT : 1;
    return (
      call +
      (approval === "auto" ? 0 : 3) +
      (cacheable ? 2 : 0) +
      (tool.limits === undefined ? 0 : tool.limits.key ? 5 : 3)
    );
  },
  shape: "call",
  label: ({ tool }) => String(tool.id),
};
