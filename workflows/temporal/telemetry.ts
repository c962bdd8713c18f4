import { proxySinks, workflowInfo } from "@temporalio/workflow";
import { REPORT_SINK, REPORTING_GLOBAL, type ReportSink } from "../../contracts/telemetry.js";
import type { Execution } from "../execution/execution.js";
import { statusOf } from "../project-envelope.js";

const containerOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));
const withoutIndex = (path: string): string => path.replace(/\[\d+\]$/, "");

/** The path of the step that encloses `path`. `open` has the steps under way in this workflow. */
function parentOf(path: string, open: ReadonlySet<string>, isChild: boolean): string | undefined {
  const container = containerOf(path);
  for (let above = container; above !== ""; above = containerOf(above)) {
    if (open.has(above)) return above;
    if (open.has(withoutIndex(above))) return withoutIndex(above);
  }
  // The enclosing step is in another workflow. The container's path is that step's, except in a segment or an undo,
  // where it may be the path of a parallel branch.
  const step = withoutIndex(container);
  if (!isChild || container === "") return undefined;
  return step !== container || !/:(segment|undo)$/.test(workflowInfo().workflowType) ? step : undefined;
}

/**
 * Tells the worker of each step, gate and run, if it has asked. Temporal drops a sink's calls on replay, and nothing
 * here makes a command, so a history is the same with it and without it.
 */
export function reportToWorker(execution: Execution): void {
  if (!(REPORTING_GLOBAL in globalThis)) return;
  const sink = proxySinks<{ [REPORT_SINK]: ReportSink }>()[REPORT_SINK];
  const run = { id: execution.run.id, workflow: execution.run.workflow, seed: execution.run.keySeed };
  const open = new Set<string>();

  execution.observers.push({
    recordChanged({ path, kind, status, startedAt, endedAt, error, fields }) {
      if (endedAt === undefined) return void open.add(path);
      open.delete(path);
      if (workflowInfo().unsafe.isReplayingHistoryEvents) return;
      const step = {
        path,
        kind,
        parent: parentOf(path, open, !execution.isRoot),
        adapter: fields.adapter as string | undefined,
        attempts: fields.attempts,
        reused: fields.cached || (fields.reused as boolean | undefined),
      };
      sink.ended({ run, step, status, code: error?.code, startedAt, endedAt });
    },
    gateOpened({ pending, resumed, takenOver }) {
      if (!resumed && !takenOver) sink.gateOpened(run, pending.kind);
    },
    ended({ error }) {
      if (!execution.isRoot) return;
      const times = { startedAt: Date.parse(execution.run.startedAt), endedAt: execution.host.now() };
      sink.ended({ run, status: statusOf(execution).status, code: error?.code, ...times });
    },
  });
}
