import { shortfall } from "../../contracts/approvers.js";
import type { Voucher } from "../../contracts/gates.js";
import {
  callable,
  duration,
  either,
  flag,
  integerFrom,
  listOf,
  name,
  required,
  schema,
  text,
} from "../../contracts/rules.js";
import type { Schema } from "../../contracts/schema.js";
import type { Selector, StepBase } from "../step.js";
import type { Step } from "./index.js";
import { type Kind, stepList } from "./kind.js";
import { within } from "./labels.js";

export interface ApprovalStep extends StepBase {
  kind: "approval";
  prompt: string | Selector<string>;
  /** A decision counts only if its `who`, or its `role`, is listed. */
  approvers?: readonly string[] | Selector<readonly string[]>;
  /** These people may not decide, even if they are approvers. A decision must then have a `who`. */
  exclude?: readonly string[] | Selector<readonly string[]>;
  /** How many different people must approve. One rejection rejects, and an edit of `value` starts the count again. */
  quorum?: number;
  artifacts?: Selector;
  /** Shown to the approver, who may send back an edit. */
  value?: Selector;
  valueSchema?: Schema;
  timeoutMs?: number | Selector<number>;
  onApprove?: readonly Step[];
  onReject?: readonly Step[];
  continueOnReject?: boolean;
}

/** One person's decision at a gate with a `quorum`. */
export interface Vote {
  approved: boolean;
  who: string;
  role?: string;
  note?: string;
  vouched_by?: Voucher;
}

/** With a `quorum`, `who`, `role` and `note` are those of the last decision. */
export interface ApprovalOutput<Value = unknown> {
  approved: boolean;
  who?: string;
  role?: string;
  note?: string;
  /** Present if the HTTP handler has checked `who` and `role`. Otherwise they are what the sender claims. */
  vouched_by?: Voucher;
  value?: Value;
  /** With a `quorum`: the decisions that counted, in order. */
  decisions?: Vote[];
}

export const failsOnRejection = (step: ApprovalStep): boolean => step.onApprove === undefined && !step.continueOnReject;

/** Returns the names that are known before the step runs. */
const listed = (names: ApprovalStep["approvers"]): readonly string[] | undefined =>
  typeof names === "object" ? names : undefined;

/** Says who may approve, as in "2 of ann, bo, cy" or "finance, with exclusions". */
function whoApproves({ approvers, exclude, quorum }: ApprovalStep): string {
  const names = typeof approvers === "function" ? ["selected approvers"] : (approvers ?? []);
  const counted = names.length === 0 ? `${quorum} of anyone` : `${quorum} of ${names.join(", ")}`;
  return [quorum === undefined ? names.join(" or ") : counted, exclude && "with exclusions"].filter(Boolean).join(", ");
}

export const approvalKind: Kind<ApprovalStep> = {
  rules: {
    prompt: required(either(text, callable)),
    approvers: either(listOf(name), callable),
    exclude: either(listOf(name), callable),
    quorum: integerFrom(1),
    artifacts: callable,
    value: callable,
    valueSchema: schema,
    timeoutMs: either(duration, callable),
    onApprove: stepList,
    onReject: stepList,
    continueOnReject: flag,
  },
  conflict: ({ approvers, exclude, quorum }) =>
    shortfall({ approvers: listed(approvers), exclude: listed(exclude), quorum }),
  lists(step) {
    if (step.onApprove === undefined && step.onReject === undefined) return [];
    return [
      { steps: step.onApprove, label: "approved" },
      { steps: step.onReject, label: "rejected", fails: failsOnRejection(step) },
    ];
  },
  gates: ["approval"],
  weight: ({ quorum = 1, onApprove, onReject }, weigh) => 2 + quorum + Math.max(weigh(onApprove), weigh(onReject)),
  shape: "gate",
  label: (step) => within([whoApproves(step)], step.timeoutMs),
};
