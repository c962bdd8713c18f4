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

/** The hook's first call for a gate. The second has the same serial number, and is given what the first gave. */
export interface Announcement {
  serial: number;
  output?: Json;
  /** The call, while it is under way. A checkpoint waits for it. */
  making?: Promise<Json | undefined>;
}

/** How long a history that is about to close waits for its hook, which may be on a task queue that nobody serves. */
const LAST_WAIT_MS = 300_000;

/**
 * Calls a run's `gateHook` as gates open and close. The root makes the calls, even for a child's gates, since the child
 * would have to stay open until they had ended.
 */
export class GateHook {
  private readonly calls = new BackgroundWork();
  private cancellation = new CancellationToken();
  /** Makes the calls' idempotency keys differ when one path has several gates in turn. */
  serial = 0;

  constructor(private readonly execution: Execution) {}

  get idle(): boolean {
    return this.calls.idle;
  }

  /** Calls the hook, if there is one, for a gate that has opened. */
  opened(gate: PendingGate): Announcement | undefined {
    const hook = this.execution.definition?.gateHook;
    if (hook === undefined) return undefined;
    const serial = this.serial++;
    const making = this.call(routeOf(hook), serial, { event: "opened", gate });
    const announcement: Announcement = { serial, making };
    void making.then((output) => Object.assign(announcement, { output, making: undefined }));
    this.calls.add(making);
    return announcement;
  }

  closed(gate: PendingGate, closing: Closing, announcement: Announcement | undefined): void {
    const hook = this.execution.definition?.gateHook;
    if (hook === undefined || announcement === undefined) return;
    const { serial, output, making = Promise.resolve(output) } = announcement;
    const event = { event: "closed", gate, ...describeClosing(closing) } as const;
    this.calls.add(making.then((opened) => this.call(routeOf(hook), serial, { ...event, opened })));
  }

  async finish(): Promise<void> {
    if (this.calls.idle) return;
    await this.execution.nonCancellable.within((timer) => {
      this.execution.setTimer(LAST_WAIT_MS, "wait for the gate hook", timer, () => this.cancellation.cancel());
      return this.calls.drained();
    });
    this.cancellation = new CancellationToken();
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
