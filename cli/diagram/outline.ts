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
  /** It is in a fan-out that has started, so its records are in child runs. */
  inItem?: boolean;
}

export interface Route {
  /** The id of a box of the same list. With none, the list ends. */
  to?: string;
  label: string;
}

export interface Lane {
  /** On the arrow that leads into it. */
  label?: string;
  /** What a path has between the step's own path and the id of one of these boxes, with `[]` for any index. */
  infix: string;
  boxes: Box[];
  /** Nothing follows it: the run fails there. */
  fails?: boolean;
}

/** How far a run got with a step. */
export interface BoxStatus {
  status: "pending" | "running" | "waiting" | "succeeded" | "failed" | "skipped" | "cancelled";
  note?: string;
}
