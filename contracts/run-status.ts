import type { RunStatus } from "./envelope.js";

export interface RunState {
  ended?: { status: "succeeded" | "failed" | "cancelled" | "skipped"; code?: string };
  cancelRequested: boolean;
  queued?: boolean;
  paused?: boolean;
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
  const status = state.queued ? "queued" : state.openApprovals > 0 ? "approval_required" : "running";
  if (state.paused) return { status, detail: "paused" };
  return { status, detail: status === "running" && state.openSuspends > 0 && !state.working ? "suspended" : "" };
}

/** What a root adds to its status in a list of runs. */
export type ListedDetail = "paused" | "compensation_failed";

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
