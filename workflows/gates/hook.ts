import { messageOf } from "../../contracts/errors.js";
import type { Answer, GateEvent, PendingGate } from "../../contracts/gates.js";
import { defined, type Json } from "../../contracts/json.js";
import { isStoredRef, wireBytes } from "../../contracts/values.js";
import { routeOf, type ToolRoute } from "../../definition/tool-route.js";
import { callTool } from "../calls/call-tool.js";
import { resolved } from "../calls/stored-values.js";
import { CancellationToken } from "../cancellation.js";
import { rootContext } from "../context.js";
import { BackgroundWork } from "../execution/background-work.js";
import type { Execution } from "../execution/execution.js";
import { Value } from "../value.js";

/** How a gate closed: by an answer, or without one. */
export type Closing = Answer | "timeout" | "cancelled";

function describeClosing(closing: Closing): Pick<GateEvent, "outcome" | "decision" | "resumed"> {
  if (typeof closing === "string") return { outcome: closing };
  if (closing.kind === "suspend") {
    const { kind: _, ...resumed } = closing;
    return { outcome: "resumed", resumed };
  }
  const { kind: _, ...decision } = closing;
  return { outcome: decision.approved ? "approved" : "rejected", decision };
}

/** How long a run that has ended waits for its hook, which may be on a task queue that nobody serves. */
const LAST_WAIT_MS = 300_000;

/**
 * Calls a run's `gateHook` as gates open and close. The root makes the calls, even for a child's gates, since the child
 * would have to stay open until they had ended.
 */
export class GateHook {
  private readonly calls = new BackgroundWork();
  private readonly cancellation = new CancellationToken();
  /** Makes the calls' idempotency keys differ when one path has several gates in turn. */
  private serial = 0;

  constructor(private readonly execution: Execution) {}

  /** Calls the hook for a gate that has opened, and returns the function that calls it again for its closing. */
  opened(gate: PendingGate): (closing: Closing) => void {
    const hook = this.execution.definition?.gateHook;
    if (hook === undefined) return () => {};
    const route = routeOf(hook);
    const serial = this.serial++;
    const opening = this.call(route, serial, { event: "opened", gate });
    this.calls.add(opening);
    return (closing) => {
      const event = { event: "closed", gate, ...describeClosing(closing) } as const;
      this.calls.add(opening.then((opened) => this.call(route, serial, { ...event, opened })));
    };
  }

  async finish(): Promise<void> {
    if (this.calls.idle) return;
    await this.execution.nonCancellable.within((timer) => {
      this.execution.setTimer(LAST_WAIT_MS, "wait for the gate hook", timer, () => this.cancellation.cancel());
      return this.calls.drained();
    });
  }

  private async call(route: ToolRoute, serial: number, event: Omit<GateEvent<Json>, "run">): Promise<Json | undefined> {
    const { execution, cancellation } = this;
    const { run, host } = execution;
    const { gate } = event;
    const path = `${gate.step}/${event.event}#${serial}`;
    const record = { path, kind: "tool", status: "running" as const, startedAt: host.now(), fields: {} };
    const ctx = { ...rootContext(execution), path, record, cancellation };
    try {
      // Its parts are in wire form already.
      const wire = defined({ ...event, run: { id: run.id, workflow: run.workflow } }) as unknown as Json;
      const stored = [gate.value, gate.artifacts, event.opened].some(isStoredRef) || undefined;
      const input = new Value(await resolved(ctx, new Value({ wire, bytes: wireBytes(wire), stored })));
      return (await callTool(ctx, { ...route, input, unattended: true })).encoded.wire;
    } catch (thrown) {
      execution.log("error", `the gate's hook failed as the gate ${event.event}: ${messageOf(thrown)}`, gate.step);
      return undefined;
    }
  }
}
