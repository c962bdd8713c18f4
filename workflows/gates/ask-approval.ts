import type { Deciders } from "../../contracts/approvers.js";
import { RunError } from "../../contracts/errors.js";
import type { Answer } from "../../contracts/gates.js";
import { defined } from "../../contracts/json.js";
import { type Checked, check, type Schema } from "../../contracts/schema.js";
import { decodeValue } from "../../contracts/values.js";
import type { ApprovalOutput, Vote } from "../../definition/kinds/approval.js";
import type { Selector } from "../../definition/step.js";
import type { RunContext } from "../context.js";
import { limitedSchema } from "../evaluate.js";
import { Value } from "../value.js";
import type { GateSpec } from "./gates.js";
import { changeOf, count, type Edit, editOf, type Tally } from "./quorum.js";
import { selectTimeout } from "./terms.js";

export interface Question extends Deciders, Pick<GateSpec<unknown>, "artifacts" | "value" | "reason"> {
  prompt: string;
  timeoutMs?: number | Selector<number>;
  valueSchema?: Schema;
}

export interface ApprovalDecision extends Omit<ApprovalOutput, "value"> {
  edit?: Edit;
}

const NO_VOTES: Tally = { votes: [] };

/** Opens an approval gate at `ctx.path`, and returns the decision. A timeout is a rejection by `"timeout"`. */
export async function askApproval(ctx: RunContext, { valueSchema, ...question }: Question): Promise<ApprovalDecision> {
  const { quorum, timeoutMs: given } = question;
  const timeoutMs = typeof given === "function" ? await selectTimeout(ctx, given) : given;
  const timeout = { approved: false, who: "timeout", note: `no decision within ${timeoutMs} ms` };
  const withVotes = (last: ApprovalDecision, tally: Tally): ApprovalDecision => ({
    ...last,
    decisions: tally.votes,
    edit: editOf(tally),
  });

  const acceptOne = async (answer: Answer): Promise<Checked<ApprovalDecision>> => {
    const { approved, who, role, note, value, vouched_by } = answer as Answer & { kind: "approval" };
    const decision = { approved, who, role, note, ...(vouched_by && { vouched_by }) };
    if (!approved || value === undefined) return { value: decision };
    const sent = Value.of(decodeValue(value), "input");
    const checked = await check(limitedSchema(ctx, "valueSchema", valueSchema), decodeValue(value), "value");
    if (checked.problem !== undefined) return checked;
    return { value: { ...decision, edit: { sent, parsed: Value.of(checked.value, "input") } } };
  };

  const acceptVote: GateSpec<ApprovalDecision>["accept"] = async (answer, { tally = NO_VOTES }) => {
    const checked = await acceptOne(answer);
    if (checked.problem !== undefined) return checked;
    const { edit, ...decision } = checked.value;
    const change = edit && (await changeOf(ctx, editOf(tally)?.sent ?? question.value, edit));
    const counted = count(ctx.path, quorum as number, tally, defined(decision) as Vote, change);
    return { value: withVotes(decision, counted.tally), count: counted };
  };

  const verdict = await ctx.execution.gates.wait<ApprovalDecision>(ctx, {
    ...question,
    timeoutMs,
    kind: "approval",
    accept: quorum === undefined ? acceptOne : acceptVote,
    onTimeout: quorum === undefined ? undefined : ({ tally = NO_VOTES }) => withVotes(timeout, tally),
  });
  return verdict ?? timeout;
}

export function rejection({ who, role, note }: ApprovalDecision): RunError {
  const by = who ?? role;
  const reason = `rejected${by === undefined ? "" : ` by ${by}`}${note === undefined ? "" : `: ${note}`}`;
  return new RunError("approval_rejected", reason, { data: by === undefined ? undefined : { who: by } });
}
