import { inspectCall } from "../../contracts/operations.js";
import { parse, type Schema } from "../../contracts/schema.js";
import type { CalledTool, StepApprovalPolicy } from "../../definition/approval.js";
import type { DriverCard } from "../../definition/driver.js";
import type { StepContext } from "../context.js";
import { evaluate, limitedSchema, wrongResult } from "../evaluate.js";
import { recalled, remember } from "../follow/follow-or-run.js";
import { askApproval, rejection } from "../gates/ask-approval.js";
import { fixedDeciders, selectDeciders } from "../gates/terms.js";
import { Value } from "../value.js";
import { runOperation } from "./retrying.js";
import { read, resolved } from "./stored-values.js";

/** A call of a tool or of a workflow that may need a person's approval. */
export interface ProposedCall {
  callee: CalledTool & { kind: "tool" | "workflow"; inputSchema?: Schema };
  /** A tool's. */
  driver?: DriverCard;
  input: Value;
  policy: StepApprovalPolicy;
}

const WHEN = "approval.when";

/** Returns what the policy's `when` says of the call, or true if it has none. */
async function verdictOn(ctx: StepContext, { callee, driver, input, policy }: ProposedCall): Promise<unknown> {
  const { id, kind, mutates, inputSchema } = callee;
  const ownWhen = policy.when === undefined && policy["~whenOf"] === id;
  // Of a driver file's tool the sandbox has neither `when` nor the real schema, whose defaults and coercions `when` must see.
  const asksWorker = driver !== undefined && (ownWhen || (policy.when !== undefined && inputSchema?.["~standIn"]));
  const { wire, bytes } = input.encoded;
  const inspected = asksWorker
    ? await runOperation(ctx, inspectCall, { tool: id, driver: driver.id, input: wire, ownWhen }, { bytes, driver })
    : undefined;
  if (inspected !== undefined && "verdict" in inspected) return inspected.verdict;
  // Nobody should be asked about a call that is bound to fail.
  const parsed = await (inspected === undefined
    ? parse(limitedSchema(ctx, "inputSchema", inputSchema), input.copy(), "input", `${kind} "${id}"`)
    : read(ctx, new Value(inspected.parsed)));
  return policy.when === undefined || evaluate(ctx, WHEN, () => policy.when?.(parsed, { id, mutates }));
}

/** Asks about the call if its policy says so. Returns the input to call with, which the approver may have edited. */
export async function approveCall(ctx: StepContext, call: ProposedCall): Promise<Value> {
  const { callee, input, policy } = call;
  const approved = ctx.execution.follower && (await recalled(ctx, "approval", input.encoded.wire));
  if (approved !== undefined) return new Value(await resolved(ctx, approved));
  const isConditional = policy.when !== undefined || policy["~whenOf"] !== undefined;
  // A gate that a checkpoint found open stays open, whatever `when` would say now.
  const verdict =
    (isConditional && ctx.execution.gates.carriedAt(ctx.path) !== undefined) || (await verdictOn(ctx, call));
  if (verdict === false) return input;
  if (verdict !== true) throw wrongResult(WHEN, "true or false", verdict);
  const deciders = fixedDeciders(policy) ?? (await selectDeciders(ctx, policy));
  const question = { prompt: `Call "${callee.id}"?`, value: input, valueSchema: callee.inputSchema };
  const decision = await askApproval(ctx, { ...question, ...deciders, timeoutMs: policy.timeoutMs });
  if (!decision.approved) throw rejection(decision);
  const sent = decision.edit?.sent ?? input;
  remember(ctx, "approval", input.encoded.wire, sent);
  return sent;
}
