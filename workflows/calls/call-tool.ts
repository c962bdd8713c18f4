import type { StoredFile } from "../../contracts/agents/adapters.js";
import { RunError } from "../../contracts/errors.js";
import {
  type AttemptResult,
  type Fault,
  runTool,
  type ToolRequest,
  type ToolResult,
} from "../../contracts/operations.js";
import { policyOf, type StepApprovalPolicy } from "../../definition/approval.js";
import type { StepCallPolicy } from "../../definition/kinds/tool.js";
import { DEFAULT_TIMEOUT_MS, isUnrepeatable, mutates } from "../../definition/tool.js";
import { driverOf, type ToolRoute } from "../../definition/tool-route.js";
import type { StepContext } from "../context.js";
import { askApproval, rejection } from "../gates/ask-approval.js";
import { KEY_SEED } from "../scope.js";
import { carriedReason } from "../upgrade/take-over-gate.js";
import { Value } from "../value.js";
import { approveCall } from "./approve-call.js";
import { callTemporal, mayCallTemporal, temporalTargetOf } from "./call-temporal.js";
import { keyedLimitOf, withinKeyedLimit } from "./keyed-limit.js";
import { retrying } from "./retrying.js";

/** One call of a tool, from a step or from an agent. Its policy overrides the tool's. */
export interface ToolCallSpec extends ToolRoute, StepCallPolicy {
  input: Value;
  context?: Value;
  /** What the idempotency key is derived from. Default: the run's seed. */
  keySeed?: string;
  /** The call must open no gate, so it fails where it would need one. */
  unattended?: boolean;
  /** Receives the files that the call attaches for a model. Without it, they are not stored. */
  files?: StoredFile[];
  listed?: ToolRequest["listed"];
  /** Called once the call is approved, and may from then on take effect. */
  onBegin?(): void;
}

const approvalOf = ({ tool, approval = tool.approval }: ToolRoute & StepCallPolicy): StepApprovalPolicy | undefined =>
  policyOf(approval, mutates(tool));

export const mayNeedApproval = (call: ToolRoute & StepCallPolicy): boolean => approvalOf(call) !== undefined;

/**
 * `perdure retry` usually finds a call as an activity in history. It needs a note in the journal if an approver may have
 * edited the input, or if the call may go to the team's own Temporal code.
 */
export const needsNote = (call: ToolRoute & StepCallPolicy): boolean => mayNeedApproval(call) || mayCallTemporal(call);

async function confirmRepeat(ctx: StepContext, { tool, unattended }: ToolCallSpec, input: Value): Promise<void> {
  const lost = `A call of "${tool.id}" was lost with its worker, and may or may not have taken effect`;
  if (unattended) throw new RunError("outcome_unknown", lost);
  const prompt = `${lost}. Approve to call it again; reject to fail the step.`;
  const decision = await askApproval(ctx, {
    prompt,
    reason: "outcome_unknown",
    artifacts: Value.record({ input }),
  });
  if (!decision.approved) throw new RunError("outcome_unknown", `${lost}. ${rejection(decision).reason}`);
}

/**
 * Opens a gate if a deploy has removed the run's driver, so that a person can restore it. Returns true to try again.
 */
async function awaitDriver(ctx: StepContext, fault: Fault): Promise<boolean> {
  if (fault.code !== "no_route" || fault.data?.removed !== true) return false;
  const prompt = `${fault.message} Deploy the driver again and approve, or reject to fail the step.`;
  return (await askApproval(ctx, { prompt, reason: "no_route" })).approved;
}

/**
 * Calls a tool: chooses the driver, asks for approval if the tool needs it, and makes attempts until one succeeds.
 * `ctx.path` names the call in its gates and in its idempotency key.
 */
export async function callTool(ctx: StepContext, call: ToolCallSpec): Promise<Value> {
  const { execution, path, cancellation, record } = ctx;
  const { tool, context, unattended } = call;
  const keySeed =
    call.keySeed ?? (ctx.scope.get(KEY_SEED)?.encoded.wire as string | undefined) ?? execution.run.keySeed;
  const driver = driverOf(call);
  const approval = unattended ? undefined : approvalOf(call);
  const callee = { id: tool.id, kind: "tool", mutates: mutates(tool), inputSchema: tool.inputSchema } as const;
  const input = approval ? await approveCall(ctx, { callee, driver, input: call.input, policy: approval }) : call.input;
  if (execution.pause.held && !unattended) await execution.pause.released(ctx);
  // The call may have taken effect before the upgrade, so the question stays open.
  if (execution.follower && isUnrepeatable(tool) && (await carriedReason(ctx)) === "outcome_unknown")
    await confirmRepeat(ctx, call, input);
  call.onBegin?.();
  const policy = call.retry ?? tool.retry;
  const timeoutMs = call.timeoutMs ?? tool.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  const target = temporalTargetOf(ctx, driver, tool);

  const { wire, bytes } = input.encoded;
  const request = { tool: tool.id, driver: driver.id, input: wire };
  const taskQueue = call.taskQueue ?? tool.taskQueue;
  // The task queue of a team's own Temporal code has no worker of ours.
  const keyed =
    tool.limits?.key &&
    (await keyedLimitOf(ctx, request, { driver, bytes, taskQueue: target ? undefined : taskQueue }));

  function attempt(number: number, permit?: ToolRequest["permit"]): Promise<AttemptResult<ToolResult>> {
    record.fields.attempts = number;
    if (target !== undefined) {
      const start = () => callTemporal(ctx, { tool, target, input, keySeed, attempt: number, timeoutMs });
      return permit?.delayMs
        ? execution.host.sleep(permit.delayMs, `${path}: rate`, cancellation).then(start)
        : start();
    }
    return execution.host.call(
      runTool,
      {
        ...request,
        step: path,
        context: context?.encoded.wire,
        keySeed,
        attempt: number,
        timeoutMs,
        forModel: call.files && true,
        listed: call.listed,
        permit,
      },
      {
        type: tool.id,
        driver,
        path,
        cancellation,
        timeoutMs,
        bytes: bytes + (context?.encoded.bytes ?? 0),
        confirms: isUnrepeatable(tool),
        // In a batch, a slow call would keep the permits of other keys.
        dispatch: permit ? "activity" : (call.dispatch ?? tool.dispatch),
        taskQueue,
      },
    );
  }

  const result = await retrying(
    ctx,
    {
      what: `tool "${tool.id}"`,
      policy,
      // A `retry` policy is the user's word that a repeat is acceptable.
      safe: tool.idempotent === true || policy !== undefined,
      beforeRepeat: isUnrepeatable(tool) ? () => confirmRepeat(ctx, call, input) : undefined,
      rescue: unattended ? undefined : (fault) => awaitDriver(ctx, fault),
    },
    (number) => (keyed ? withinKeyedLimit(ctx, keyed, (permit) => attempt(number, permit)) : attempt(number)),
  );
  execution.totals.addLogsAndArtifacts(path, result);
  call.files?.push(...(result.files ?? []));
  return new Value(result.output);
}
