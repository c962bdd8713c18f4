import type { Envelope, StepRecord } from "../../contracts/envelope.js";
import type { PendingGate } from "../../contracts/gates.js";
import { isRecord } from "../../contracts/json.js";
import { isOpenStatus } from "../../contracts/run-status.js";
import { clip, sliceText } from "../../contracts/text.js";
import { encodeValue } from "../../contracts/values.js";
import { shellCommand } from "../shell.js";
import { standingGates } from "../standing-gates.js";
import { answerCommand } from "../view/gate-lines.js";

// Replies are kept short, since they take room in a model's context.
const most = { resultCharacters: 20_000, outputBytes: 2_000, steps: 50, gates: 10 };

export const FOLLOW = "Call workflow_status with this runId and waitSeconds: 50.";

export interface DisplayOptions {
  allowApprove: boolean;
  stepOutputs?: boolean;
  resultOffset?: number;
}

function shortened(value: unknown): unknown {
  const text = JSON.stringify(value) ?? "";
  return text.length > most.outputBytes ? clip(text, most.outputBytes) : value;
}

function resultOf({ outputs }: Envelope, offset = 0): { result?: unknown; resultPart?: string; resultOffset?: number } {
  if (outputs.result === undefined) return {};
  const result = encodeValue(outputs.result).wire;
  const text = JSON.stringify(result);
  if (offset === 0 && text.length <= most.resultCharacters) return { result };
  const end = offset + most.resultCharacters;
  return { resultPart: sliceText(text, offset, end), resultOffset: end < text.length ? end : undefined };
}

function stepOf({ id, status, counts, error, output, cached, reused }: StepRecord, withOutput?: boolean): object {
  const shown = isRecord(output) && "sessionId" in output ? (output.text ?? output.output) : output;
  return {
    step: id,
    status,
    counts,
    error: error?.code,
    cached,
    reused,
    output: withOutput ? shortened(shown) : undefined,
  };
}

function gateOf({ run_id: _holder, since: _since, prompt, artifacts, value, ...terms }: PendingGate): object {
  const shown = { prompt: shortened(prompt), artifacts: shortened(artifacts), value: shortened(value) };
  return { ...terms, ...shown };
}

function nextFor(envelope: Envelope, { allowApprove }: DisplayOptions): string | undefined {
  const { run_id, status, status_detail, error, metadata } = envelope;
  const gates = standingGates(envelope);
  const approval = gates.find(({ kind }) => kind === "approval");
  if (approval !== undefined && (status === "approval_required" || status === "cancelling")) {
    if (allowApprove) return "Decide with workflow_approve.";
    const command = answerCommand(run_id, approval);
    return `A person must decide, and you cannot. Show the user the gate, and this command: ${command}`;
  }
  if (metadata.task_failure) return "The run's worker cannot run its code. Show the user the cause in taskFailure.";
  if (status === "stalled") return "No worker serves this run. Ask the user to start one with its workflow's files.";
  if (status_detail === "paused")
    return `Someone has paused this run. It goes on when the user runs: ${shellCommand("unpause", [run_id])}`;
  if (status === "skipped") return "A later run goes on in this one's place. Call workflow_status with supersededBy.";
  if (metadata.parked && gates.length > 0)
    return 'It waits for an event in "on". If that is yours to send, call workflow_resume.';
  if (isOpenStatus(status)) return FOLLOW;
  if (status === "budget_exceeded" && error.data?.key !== undefined) {
    const resets = error.data.resets_at;
    return `The budget that it shares is spent. ${resets ? `workflow_retry can go on from ${resets}.` : "Tell the user."}`;
  }
  if (status === "budget_exceeded")
    return "If the user agrees to spend more, call workflow_retry with maxTotalCostUsd.";
  return status === "succeeded" ? undefined : "Once the cause is mended, workflow_retry runs what did not succeed.";
}

/** Returns the parts of an envelope that a model needs, and what it should do next. */
export function describeForModel(envelope: Envelope, display: DisplayOptions): object {
  const { run_id, status, error, metadata } = envelope;
  const result = resultOf(envelope, display.resultOffset);
  const steps =
    status === "succeeded" && !display.stepOutputs
      ? []
      : envelope.steps.filter(({ type }) => type !== "group" && type !== "parallel");
  const unlessEmpty = (list: object[] = []): object[] | undefined => (list.length > 0 ? list : undefined);
  return {
    runId: run_id,
    status,
    statusDetail: status === "stalled" || envelope.status_detail === "paused" ? envelope.status_detail : undefined,
    supersededBy: metadata.superseded_by,
    tags: metadata.tags,
    taskFailure: metadata.task_failure?.message,
    ...result,
    error: error.code && { code: error.code, message: clip(error.message ?? "", most.outputBytes) },
    location: error.data?.location,
    costUsd: metadata.cost_usd || undefined,
    gates: unlessEmpty(metadata.pending?.slice(0, most.gates).map(gateOf)),
    gateCount: (metadata.pending_count ?? 0) > most.gates ? metadata.pending_count : undefined,
    steps: unlessEmpty(steps.slice(-most.steps).map((step) => stepOf(step, display.stepOutputs))),
    earlierSteps: steps.length > most.steps ? steps.length - most.steps : undefined,
    next:
      result.resultOffset === undefined
        ? nextFor(envelope, display)
        : "The result's JSON is cut short. For more, call workflow_status with this resultOffset.",
  };
}
