import { FINALLY } from "../../definition/workflow.js";

/** A step as a diagram shows it. */
export interface Box {
  id: string;
  kind: string;
  /** Such as a tool's id, or a timeout. */
  detail?: string;
  /** The lists of steps that it holds. */
  lanes: Lane[];
  catch?: Lane;
  compensate?: Lane;
  /** In a manifest: where a run may go from here, in place of the next box. */
  routes?: Route[];
  progress?: BoxStatus;
  /** Whether the step is in a fan-out that has started, so that its records are in child runs. */
  recordsInChild?: boolean;
}

/** A workflow's `finally` is drawn as if it were its last step, which holds these. */
export const finallyBox = (boxes: Box[]): Box => ({
  id: FINALLY,
  kind: FINALLY,
  detail: "however the run ends",
  lanes: [{ infix: "/", boxes }],
});

export interface Route {
  /** The id of a box of the same list. With none, the list ends. */
  to?: string;
  label: string;
}

/** A list of steps inside a step, such as one side of a branch. */
export interface Lane {
  /** The text on the arrow that leads into the lane. */
  label?: string;
  /** What a path has between the step's own path and the id of one of these boxes, with `[]` for any index. */
  infix: string;
  boxes: Box[];
  /** Whether the run fails at the end of the lane. */
  fails?: boolean;
}

/** How far a run got with a step. */
export interface BoxStatus {
  status: "pending" | "running" | "waiting" | "succeeded" | "failed" | "skipped" | "cancelled";
  note?: string;
}
