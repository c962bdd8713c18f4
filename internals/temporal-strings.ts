// Relies on: @temporalio/proto writing every string of every message through one method of protobufjs's writer.
//
// A string may hold half of a surrogate pair, as when it was cut in the middle of an emoji. Protobufjs writes U+FFFD for
// that half in a long string, but in a short one it writes bytes that are not UTF-8. The server refuses such a request,
// and Temporal's core takes such a completion for a fatal error, and stops the worker.
import proto from "@temporalio/proto";

interface Writer {
  string(value: string): Writer;
}

const mended = Symbol.for("perdure.wellFormedStrings");

/**
 * Makes short strings go the way of long ones, in all that this process sends to Temporal: failures, ids, types and
 * task queues, whichever bundle they come from. Payloads are bytes, so values are not touched.
 */
export function sendWellFormedStrings(): void {
  const writer: Writer = Object.getPrototypeOf(proto.temporal.api.common.v1.Payload.encode({}));
  const write = writer.string;
  if (mended in write) return;
  function string(this: Writer, value: string): Writer {
    return write.call(this, typeof value === "string" ? value.toWellFormed() : value);
  }
  writer.string = Object.assign(string, { [mended]: true });
}
