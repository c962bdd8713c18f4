import { defineQuery, setHandler, workflowInfo } from "@temporalio/workflow";
import { type GateEventData, RECENT_QUERY, type Recent, type RecentRequest } from "../../contracts/events.js";
import type { Execution } from "../execution/execution.js";
import { isoTime } from "../execution/records.js";
import { INTERNAL } from "./descriptions.js";

/** Answers the query from which a client computes a workflow's events. */
export function offerRecent(execution: Execution): void {
  const { host, records, children } = execution;
  // These are the gates of this history alone. Each is a step, so a history is full before the list is long.
  const gates: GateEventData[] = [];
  const began = host.now();
  execution.observers.push({
    gateOpened({ pending: { value: _value, artifacts: _artifacts, ...gate }, open, resumed, takenOver }) {
      const { step, since } = gate;
      if (!resumed && !takenOver) gates.push({ type: "gate_opened", step, at: since, gate });
      open.onCancel(() => gates.push({ type: "gate_closed", step, at: isoTime(host.now()) }));
    },
    gateDropped: ({ step }) => void gates.push({ type: "gate_closed", step, at: isoTime(host.now()) }),
  });

  setHandler(
    defineQuery<Recent, [RecentRequest]>(RECENT_QUERY),
    (request) => ({
      records: records.since(request.since),
      stepEvents: records.events,
      // After an upgrade the records are made again with their old times, and are news to a stream that has not had them.
      resumedAt: execution.startedAt < began && !records.recalls ? isoTime(began) : undefined,
      gates: gates.slice(request.gates),
      historyLength: children.refs.project(0).omitted > 0 ? workflowInfo().historyLength : undefined,
    }),
    INTERNAL,
  );
}
