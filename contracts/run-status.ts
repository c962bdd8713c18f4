import type { RunStatus } from "./envelope.js";

export interface RunState {
  ended?: { status: "succeeded" | "failed" | "cancelled" | "skipped"; code?: string };
  cancelRequested: boolean;
  queued?: boolean;
  openApprovals: number;
  openSuspends: number;
  /** Something other than a gate is under way. */
  working: boolean;
}

export function runStatus(state: RunState): { status: RunStatus; detail: string } {
  const { ended } = state;
  if (ended?.code === "budget_exceeded") return { status: ended.code, detail: "" };
  if (ended !== undefined) return { status: ended.status, detail: ended.code ?? "" };
  if (state.cancelRequested) return { status: "cancelling", detail: "" };
  if (state.queued) return { status: "queued", detail: "" };
  if (state.openApprovals > 0) return { status: "approval_required", detail: "" };
  return { status: "running", detail: state.openSuspends > 0 && !state.working ? "suspended" : "" };
}

const openStatuses: readonly RunStatus[] = [
  "pending",
  "queued",
  "running",
  "cancelling",
  "approval_required",
  "runtime_tool_pending",
  "stalled",
];

/** Whether a run with this status may still change. */
export function isOpenStatus(status: RunStatus): boolean {
  return openStatuses.includes(status);
}
