import {
  CancellationScope,
  defineQuery,
  defineSignal,
  defineUpdate,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { RunError } from "../../contracts/errors.js";
import type { Receipt } from "../../contracts/gates.js";
import { isRecord } from "../../contracts/json.js";
import { limits } from "../../contracts/limits.js";
import { UNDOABLE_QUERY, type Undoable } from "../../contracts/lost-child.js";
import { upgradeWire } from "../../contracts/upgrade.js";
import { internalWire, wire } from "../../contracts/wire.js";
import type { RunMessage } from "../children/protocol.js";
import type { Execution } from "../execution/execution.js";
import { RootExecution } from "../execution/root-execution.js";
import { projectEnvelope } from "../project-envelope.js";
import { standingOf } from "../upgrade/standing.js";
import { described } from "./descriptions.js";

/**
 * Takes a checkpoint if one is due. Where none can be taken, Temporal would in the end terminate the workflow, and leave
 * no envelope, so this fails it first, and says why. At its limit on signals Temporal only refuses more. That does no harm
 * to a root that will continue as new, unless it has a child, whose messages would be lost.
 */
function guardHistory(execution: Execution, signals: number): void {
  const { continuation, children } = execution;
  const { historyLength, historySize } = workflowInfo();
  continuation.consider();
  const passed =
    (historyLength > limits.rootEvents && `${limits.rootEvents} events`) ||
    (historySize > limits.rootBytes && `${limits.rootBytes >> 20} MiB`) ||
    (signals > limits.rootSignals && (children.size > 0 || !continuation.due) && `${limits.rootSignals} signals`);
  if (!passed || continuation.possible) return;
  const advice = "It continues as new only between steps, or at a gate or a sleep, while it has no call or child open.";
  execution.abort(new RunError("limit_exceeded", `the run's history has passed the limit of ${passed}. ${advice}`));
}

/** Connects a workflow to its queries, signals and update, and to its cancellation. Call it in the root scope. */
export function listen(execution: Execution, host: { signals: number }): void {
  // The signals that have piled up with no worker are handled within this call, before any chance of a checkpoint.
  let isListening = false;
  const countSignal = (): void => {
    host.signals++;
    if (isListening) guardHistory(execution, host.signals);
  };
  const onSignal = (name: string, handle: (...args: unknown[]) => unknown): void =>
    setHandler(
      defineSignal<unknown[]>(name),
      (...args) => {
        countSignal();
        handle(...args);
      },
      described(name),
    );
  const onQuery = <Args extends unknown[]>(name: string, handle: (...args: Args) => unknown): void =>
    setHandler(defineQuery<unknown, Args>(name), handle, described(name));

  execution.observers.push({
    workChanged() {
      if (host.signals > limits.rootSignals) guardHistory(execution, host.signals);
    },
  });

  const router = execution instanceof RootExecution ? execution.router : undefined;
  onQuery(wire.result, () => projectEnvelope(execution));
  onQuery(internalWire.gate, (path?: string | null) => router?.find(path ?? null) ?? null);
  onQuery(internalWire.paused, () => execution.pause.paused);
  onQuery(internalWire.receipt, (id: string) => router?.receiptOf(id) ?? null);
  onQuery(upgradeWire.standing, () => standingOf(execution));
  onQuery(UNDOABLE_QUERY, (): Undoable => ({ started: execution.undoable, children: execution.children.ids() }));

  onSignal(internalWire.message, (messages) => {
    for (const message of Array.isArray(messages) ? messages : [])
      if (isRecord(message)) execution.receive(message as RunMessage);
  });
  onSignal(wire.approve, (decision, vouching) => execution.receiveAnswer("approval", decision, vouching));
  onSignal(wire.resume, (event) => execution.receiveAnswer("suspend", event));
  for (const name of [wire.pause, wire.unpause]) {
    onSignal(name, () => {
      if (execution.isRoot) execution.pause.set(name === wire.pause);
      else
        execution.log("warn", `ignored the signal "${name}", which is for the run ${JSON.stringify(execution.run.id)}`);
    });
  }
  onSignal(internalWire.cancelReason, (reason) => execution.setCancelReason(reason));
  setDefaultSignalHandler((name) => {
    countSignal();
    const { refusalPrefix } = internalWire;
    if (name.startsWith(refusalPrefix)) return execution.log("warn", name.slice(refusalPrefix.length));
    execution.log(
      "warn",
      `ignored the unknown signal ${JSON.stringify(name)}. Signals: ${wire.approve}, ${wire.resume}, ${wire.pause}, ${wire.unpause}`,
    );
  });

  const takeAnswer = (answer: unknown, vouching?: unknown): Promise<Receipt> => {
    if (isListening) guardHistory(execution, host.signals);
    if (!isRecord(answer)) return execution.receiveAnswer("approval", answer);
    // Perdure's client says which kind it sends. Other senders need not.
    const { kind, ...fields } = answer;
    const isEvent = kind == null ? fields.event != null : kind === "suspend";
    return execution.receiveAnswer(isEvent ? "suspend" : "approval", fields, vouching);
  };
  for (const name of [wire.answer, internalWire.answer])
    setHandler(defineUpdate<Receipt, [unknown, unknown?]>(name), takeAnswer, described(name));

  CancellationScope.current().cancelRequested.catch(() => execution.cancel());
  isListening = true;
}
