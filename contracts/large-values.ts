// A Temporal workflow must take in a value within one workflow task, and again on every replay. That takes a second or
// so for each 40 MB, and longer for a value of very many small parts, whatever its size.
import { RunError } from "./errors.js";
import type { Json } from "./json.js";
import { limits } from "./limits.js";

/** From this size, a value takes a good part of the usual ten seconds of a workflow task. */
export const LARGE_BYTES = 32 * 1024 * 1024;

/** Returns the `workflowTaskTimeout` for a workflow that starts with values of this size, unless the usual one will do. */
export const taskTimeoutFor = (bytes: number): number | undefined => (bytes > LARGE_BYTES ? 60_000 : undefined);

/** V8 keeps an object of very many keys as a hash table, whose keys take this many times as long as any other part. */
const TABLE = { keys: 1_000, partsPerKey: 6 };

function countParts(wire: Json): number {
  if (typeof wire !== "object" || wire === null) return typeof wire === "string" ? 1 : 0;
  let parts = 1;
  let keys = 0;
  if (Array.isArray(wire)) for (const member of wire) parts += countParts(member);
  else {
    for (const key in wire) {
      keys++;
      parts += countParts(wire[key] as Json);
    }
  }
  return keys > TABLE.keys ? parts + keys * TABLE.partsPerKey : parts;
}

/** Throws `limit_exceeded` for a value that a workflow could not take in. `what` names it. */
export function requireReadable(wire: Json, what: string): void {
  const parts = countParts(wire);
  if (parts <= limits.readParts) return;
  throw new RunError(
    "limit_exceeded",
    `${what} has ${parts} parts, and a workflow can read at most ${limits.readParts} in one value. Each array, object ` +
      `and string is one, and each key of an object with over ${TABLE.keys} is ${TABLE.partsPerKey}. Divide the value, ` +
      "or keep it in a file and pass its name to a tool.",
  );
}
