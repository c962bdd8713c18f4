/** A worker that traces or measures sets this global in its sandbox. Sinks leave no history, so workers may differ. */
export const REPORTING_GLOBAL = "__PERDURE_REPORTS__";

/** The name of the sink to which a workflow reports. */
export const REPORT_SINK = "perdure";

export interface RunName {
  id: string;
  workflow: string;
  /** Tells two runs of one id apart. */
  seed: string;
}

/** A step or a run that has ended. It holds no user's values, and no error's message, which may quote one. */
export interface EndReport {
  run: RunName;
  /** Absent for the run itself. `parent` is the path of the enclosing step, if there is one. */
  step?: { path: string; kind: string; parent?: string; adapter?: string; attempts?: number; reused?: boolean };
  status: string;
  code?: string;
  startedAt: number;
  endedAt: number;
}

/** Workers serve old bundles, so these may gain optional fields, and never lose or change one. */
export type ReportSink = {
  ended(report: EndReport): void;
  gateOpened(run: RunName, kind: string): void;
};
