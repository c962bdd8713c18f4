import { RunError } from "../../contracts/errors.js";
import type { Decision } from "../../contracts/gates.js";
import { check, type Schema } from "../../contracts/schema.js";
import { decodeValue } from "../../contracts/values.js";
import type { RunContext } from "../context.js";
import { limitedSchema } from "../evaluate.js";
import { Value } from "../value.js";
import type { GateSpec } from "./gates.js";

export interface Question
  extends Pick<GateSpec<unknown>, "approvers" | "artifacts" | "value" | "timeoutMs" | "reason"> {
  prompt: string;
  valueSchema?: Schema;
}

export interface ApprovalDecision extends Pick<Decision, "approved" | "who" | "role" | "note"> {
  /** The approver's value, as it was sent and as its schema parsed it. */
  edit?: { sent: Value; parsed: Value };
}

/** Opens an approval gate at `ctx.path`, and returns the decision. A timeout is a rejection by `"timeout"`. */
export async function askApproval(ctx: RunContext, { valueSchema, ...question }: Question): Promise<ApprovalDecision> {
  const verdict = await ctx.execution.gates.wait<ApprovalDecision>(ctx, {
    ...question,
    kind: "approval",
    async accept(answer) {
      const { approved, who, role, note, value } = answer as Decision;
      if (!approved || value === undefined) return { value: { approved, who, role, note } };
      const sent = Value.of(decodeValue(value), "input");
      const checked = await check(limitedSchema(ctx, "valueSchema", valueSchema), decodeValue(value), "value");
      if (checked.problem !== undefined) return checked;
      return { value: { approved, who, role, note, edit: { sent, parsed: Value.of(checked.value, "input") } } };
    },
  });
  return verdict ?? { approved: false, who: "timeout", note: `no decision within ${question.timeoutMs} ms` };
}

export function rejection({ who, role, note }: ApprovalDecision): RunError {
  const by = who ?? role;
  const reason = `rejected${by === undefined ? "" : ` by ${by}`}${note === undefined ? "" : `: ${note}`}`;
  return new RunError("approval_rejected", reason, { data: by === undefined ? undefined : { who: by } });
}
