import { RunError } from "../../contracts/errors.js";
import { type Answer, type Decision, readAnswer } from "../../contracts/gates.js";
import { defined, type Json } from "../../contracts/json.js";
import { limits } from "../../contracts/limits.js";
import { encodeValue } from "../../contracts/values.js";
import type { Storage } from "../../storage/storage.js";
import { readValue } from "../../storage/values.js";
import type { LiveGate } from "../../workflows/gates/gates.js";

interface GateRequest {
  /** The gate's path. */
  step: string;
  prompt?: string;
  /** Why the hook's last answer to this gate was refused. */
  refused?: string;
}

export interface ApprovalRequest extends GateRequest {
  prompt: string;
  approvers: string[];
  exclude?: string[];
  /** With a `quorum`, the hook is asked again after each approval, until the gate is decided. */
  quorum?: number;
  /** With a `quorum`: who has approved so far. */
  approvedBy?: string[];
  artifacts: unknown;
  value?: unknown;
  reason?: string;
}

export interface ResumeRequest extends GateRequest {
  on: string[];
  key?: string;
}

export type ApprovalReply = boolean | (Omit<Decision, "step" | "value"> & { value?: unknown });

export interface GateHooks {
  approve?(request: ApprovalRequest): ApprovalReply | Promise<ApprovalReply>;
  /** Returns the payload of the first event in `on`. */
  resume?(request: ResumeRequest): unknown;
}

/** A refused answer leaves its gate open, so the hook is asked again: but not for ever, as it may always say the same. */
const MOST_REFUSALS = 3;

async function askHook({ pending }: LiveGate, hooks: GateHooks, storage: Storage, refused?: string): Promise<unknown> {
  const {
    step,
    kind,
    prompt,
    approvers = [],
    exclude,
    quorum,
    approved_by: approvedBy,
    on = [],
    key,
    reason,
  } = pending;
  if (kind === "suspend") {
    const payload = await hooks.resume?.(defined({ step, on, key, prompt, refused }));
    return { event: on[0], key, payload: encodeValue(payload, "input").wire };
  }
  const read = (wire?: Json): Promise<unknown> | undefined => (wire === undefined ? wire : readValue(storage, wire));
  const [artifacts = [], value] = await Promise.all([read(pending.artifacts), read(pending.value)]);
  const reply = await hooks.approve?.(
    defined({ step, prompt: prompt ?? "", approvers, exclude, quorum, approvedBy, artifacts, value, reason, refused }),
  );
  if (typeof reply === "boolean") return { approved: reply };
  return reply?.value === undefined ? reply : { ...reply, value: encodeValue(reply.value, "input").wire };
}

/** Answers a gate by calling the hook for its kind. It throws what the hook throws. */
export async function answerByHook(gate: LiveGate, hooks: GateHooks, storage: Storage): Promise<void> {
  const { kind } = gate.pending;
  const hook = kind === "approval" ? "approve" : "resume";
  if (hooks[hook] === undefined) {
    throw new RunError("hook_missing", `this gate needs an answer, but runWorkflow was given no \`${hook}\` hook`);
  }
  let refused: string | undefined;
  for (let asks = 0, refusals = 0; refusals < MOST_REFUSALS; asks++) {
    if (asks === limits.asksOfOneGate) {
      throw new RunError("limit_exceeded", `the gate is still open after ${asks} answers of the \`${hook}\` hook`);
    }
    const read = readAnswer(kind, await askHook(gate, hooks, storage, refused));
    if (gate.open.cancelled) return;
    const receipt = read.problem === undefined ? await gate.answer(read.value as Answer) : { reason: read.problem };
    if (gate.open.cancelled) return;
    refused = "reason" in receipt ? receipt.reason : undefined;
    refusals = refused === undefined ? 0 : refusals + 1;
  }
  throw new RunError("input_invalid", `the \`${hook}\` hook's answer was refused ${MOST_REFUSALS} times: ${refused}`);
}
