import { callable, duration, either, flag, listOf, name, required, schema, text } from "../../contracts/rules.js";
import type { Schema } from "../../contracts/schema.js";
import type { Selector, StepBase } from "../step.js";
import type { Step } from "./index.js";
import { type Kind, stepList } from "./kind.js";
import { within } from "./labels.js";

export interface ApprovalStep extends StepBase {
  kind: "approval";
  prompt: string | Selector<string>;
  /** A decision counts only if its `who`, or its `role`, is listed. */
  approvers?: readonly string[];
  artifacts?: Selector;
  /** Shown to the approver, who may send back an edit. */
  value?: Selector;
  valueSchema?: Schema;
  timeoutMs?: number;
  onApprove?: readonly Step[];
  onReject?: readonly Step[];
  continueOnReject?: boolean;
}

export interface ApprovalOutput<Value = unknown> {
  approved: boolean;
  who?: string;
  role?: string;
  note?: string;
  value?: Value;
}

export const failsOnRejection = (step: ApprovalStep): boolean => step.onApprove === undefined && !step.continueOnReject;

export const approvalKind: Kind<ApprovalStep> = {
  rules: {
    prompt: required(either(text, callable)),
    approvers: listOf(name),
    artifacts: callable,
    value: callable,
    valueSchema: schema,
    timeoutMs: duration,
    onApprove: stepList,
    onReject: stepList,
    continueOnReject: flag,
  },
  lists(step) {
    if (step.onApprove === undefined && step.onReject === undefined) return [];
    return [
      { steps: step.onApprove, label: "approved" },
      { steps: step.onReject, label: "rejected", fails: failsOnRejection(step) },
    ];
  },
  gates: ["approval"],
  weight: ({ onApprove, onReject }, weigh) => 3 + Math.max(weigh(onApprove), weigh(onReject)),
  shape: "gate",
  label: ({ approvers, timeoutMs }) => within(approvers, timeoutMs),
};
