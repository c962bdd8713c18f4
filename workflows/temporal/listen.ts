import {
  CancellationScope,
  defineQuery,
  defineSignal,
  defineUpdate,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import type { Envelope } from "../../contracts/envelope.js";
import { RunError } from "../../contracts/errors.js";
import type { PendingGate, Receipt } from "../../contracts/gates.js";
import { isRecord } from "../../contracts/json.js";
import { limits } from "../../contracts/limits.js";
import { UNDOABLE_QUERY, type Undoable } from "../../contracts/lost-child.js";
import { internalWire, wire } from "../../contracts/wire.js";
import type { RunMessage } from "../children/protocol.js";
import type { Execution } from "../execution/execution.js";
import { RootExecution } from "../execution/root-execution.js";
import { projectEnvelope } from "../project-envelope.js";

/** Past its limits Temporal would terminate the workflow, and leave no envelope. This fails it first, and says why. */
function guardHistory(execution: Execution, signals: number): void {
  const { historyLength, historySize } = workflowInfo();
  const passed =
    (historyLength > limits.rootEvents && `${limits.rootEvents} events`) ||
    (historySize > limits.rootBytes && `${limits.rootBytes >> 20} MiB`) ||
    (signals > limits.rootSignals && `${limits.rootSignals} signals`);
  if (!passed) return;
  const advice = "Gates and their answers fill it: divide the work among several runs.";
  execution.abort(new RunError("limit_exceeded", `the run's history has passed the limit of ${passed}. ${advice}`));
}

/** Connects a workflow to its queries, signals and update, and to its cancellation. Call it in the root scope. */
export function listen(execution: Execution): void {
  let signals = 0;
  const onSignal = (name: string, handle: (argument: unknown) => unknown): void =>
    setHandler(defineSignal<[unknown]>(name), (argument) => {
      guardHistory(execution, ++signals);
      handle(argument);
    });

  setHandler(defineQuery<Envelope>(wire.result), () => projectEnvelope(execution), {
    description: "The run's envelope",
  });
  setHandler(defineQuery<PendingGate | null, [string | null]>(internalWire.gate), (path) =>
    execution instanceof RootExecution ? execution.router.find(path ?? null) : null,
  );
  setHandler(defineQuery<Undoable>(UNDOABLE_QUERY), () => ({
    started: execution.undoable,
    children: execution.children.ids(),
  }));

  onSignal(internalWire.message, (messages) => {
    for (const message of Array.isArray(messages) ? messages : [])
      if (isRecord(message)) execution.receive(message as RunMessage);
  });
  onSignal(wire.approve, (decision) => execution.receiveAnswer("approval", decision));
  onSignal(wire.resume, (event) => execution.receiveAnswer("suspend", event));
  onSignal(internalWire.cancelReason, (reason) => execution.setCancelReason(reason));
  setDefaultSignalHandler((name) => {
    guardHistory(execution, ++signals);
    const { refusalPrefix } = internalWire;
    if (name.startsWith(refusalPrefix)) return execution.log("warn", name.slice(refusalPrefix.length));
    execution.log(
      "warn",
      `ignored the unknown signal ${JSON.stringify(name)}. Signals: ${wire.approve}, ${wire.resume}`,
    );
  });

  setHandler(defineUpdate<Receipt, [unknown]>(internalWire.answer), (answer) => {
    guardHistory(execution, signals);
    const { kind, ...fields } = isRecord(answer) ? answer : { kind: undefined };
    return execution.receiveAnswer(kind === "suspend" ? kind : "approval", fields);
  });

  CancellationScope.current().cancelRequested.catch(() => execution.cancel());
}
