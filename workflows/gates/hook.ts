import { messageOf } from "../../contracts/errors.js";
import type { Answer, GateEvent, PendingGate } from "../../contracts/gates.js";
import { defined, type Json } from "../../contracts/json.js";
import { isStoredRef, wireBytes } from "../../contracts/values.js";
import { callTool } from "../calls/call-tool.js";
import { resolved } from "../calls/stored-values.js";
import type { Place } from "../place.js";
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

/**
 * Calls the run's `gateHook` for a gate that has opened, and gives the function that calls it again for its closing.
 * No step waits for either call. `serial` keeps the keys apart when one path has several gates in turn.
 */
export function announceGate(place: Place, gate: PendingGate, serial: number): (closing: Closing) => void {
  const { execution } = place;
  const { run, definition, background, host } = execution;
  const route = definition?.gateHook;
  if (route === undefined) return () => {};

  const call = async (event: GateEvent["event"], more: Partial<GateEvent<Json>>): Promise<Json | undefined> => {
    const path = `${gate.step}/${event}#${serial}`;
    const record = { path, kind: "tool", status: "running" as const, startedAt: host.now(), fields: {} };
    const here = { ...place, path, record, cancellation: execution.lifetime };
    try {
      // Its parts are in wire form already.
      const wire = defined({ event, run: { id: run.id, workflow: run.workflow }, gate, ...more }) as unknown as Json;
      const stored = [gate.value, gate.artifacts, more.opened].some(isStoredRef) || undefined;
      const whole = await resolved(here, new Value({ wire, bytes: wireBytes(wire), stored }));
      const output = await callTool(here, { ...route, input: new Value(whole), unattended: true });
      return output.encoded.wire;
    } catch (thrown) {
      execution.log("error", `the gate's hook failed as the gate ${event}: ${messageOf(thrown)}`, gate.step);
      return undefined;
    }
  };
  const opening = call("opened", {});
  background.add(opening);
  return (closing) => background.add(opening.then((opened) => call("closed", { ...describeClosing(closing), opened })));
}
