import type { Envelope } from "../contracts/envelope.js";
import type { RunEvent } from "../contracts/events.js";
import { encodeValue } from "../contracts/values.js";

/** Returns an envelope that the client gave, with its result in wire form again: JSON has no `Date` or `Map`. */
export function envelopeInWireForm(envelope: Envelope): Envelope {
  const { outputs } = envelope;
  return "result" in outputs
    ? { ...envelope, outputs: { ...outputs, result: encodeValue(outputs.result).wire } }
    : envelope;
}

const written = new WeakMap<RunEvent, string>();

/** Returns an event as JSON, which is written once for all its viewers. */
export function eventJson(event: RunEvent): string {
  const json =
    written.get(event) ??
    JSON.stringify(event.type === "run_ended" ? { ...event, envelope: envelopeInWireForm(event.envelope) } : event);
  written.set(event, json);
  return json;
}
