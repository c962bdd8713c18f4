import { callable, duration, either, listOf, name, object, oneOf, type Rule } from "../contracts/rules.js";
import type { Bindings } from "./step.js";

/** When a person must approve a call: always, when the tool `mutates` something, or never (`"auto"`). */
export type ApprovalMode = "always" | "on-mutate" | "auto";

/** What `when` is told of the tool, which matters where one setting serves all the tools of an MCP server. */
export interface CalledTool {
  id: string;
  mutates: boolean;
}

/** Which calls a person must approve, who may do so, and by when. */
export interface ApprovalPolicy<Input = unknown> {
  /** A pure function of the parsed input, which returns true to ask. Default: every call is asked about. */
  when?(input: Input, tool: CalledTool): boolean;
  /** A decision counts only if its `who`, or its `role`, is listed. */
  approvers?: readonly string[];
  /** With no decision by then, the call is rejected. */
  timeoutMs?: number;
  /** Set by Perdure in a copy that has been through JSON: the id of the tool whose driver, on the worker, has `when`. */
  readonly "~whenOf"?: string;
}

export type Approval<Input = unknown> = ApprovalMode | ApprovalPolicy<Input>;

/** A step has bindings, as a tool has not, so its `approvers` and its `timeoutMs` may be selectors. */
export interface StepApprovalPolicy<Input = unknown, B = Bindings>
  extends Omit<ApprovalPolicy<Input>, "approvers" | "timeoutMs"> {
  approvers?: readonly string[] | ((b: B) => readonly string[]);
  timeoutMs?: number | ((b: B) => number);
}

export type StepApproval<Input = unknown, B = Bindings> = ApprovalMode | StepApprovalPolicy<Input, B>;

const ruleWith = (approvers: Rule, timeoutMs: Rule): Rule =>
  either(oneOf("always", "on-mutate", "auto"), object({ when: callable, approvers, timeoutMs, "~whenOf": name }));

export const approvalRule = ruleWith(listOf(name), duration);
export const stepApprovalRule = ruleWith(either(listOf(name), callable), either(duration, callable));

/** Returns the policy that a setting stands for, or `undefined` if no call of the tool needs approval. */
export function policyOf(approval: StepApproval | undefined, mutates: boolean): StepApprovalPolicy | undefined {
  if (typeof approval === "object") return approval;
  return approval === "always" || (approval === "on-mutate" && mutates) ? {} : undefined;
}

/** Returns a tool's setting as JSON can hold it, for the sandbox's copy of a driver file's tool or of a manifest's. */
export function withoutFunctions({ id, approval }: { id: string; approval?: Approval }): Approval | undefined {
  if (typeof approval !== "object" || approval?.when === undefined) return approval;
  return { ...approval, when: undefined, "~whenOf": id };
}
