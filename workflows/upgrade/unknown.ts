import type { Json } from "../../contracts/json.js";
import { wireBytes } from "../../contracts/values.js";
import { Value } from "../value.js";

const UNKNOWN = { $perdure: "unknown" };

/** Stands in a plan for the output of a step that has yet to run. It passes for stored, so a selector that reads it stops. */
export const unknownValue = (): Value => new Value({ wire: UNKNOWN, bytes: wireBytes(UNKNOWN), stored: true });

export function holdsUnknown(wire: Json): boolean {
  if (typeof wire !== "object" || wire === null) return false;
  return (!Array.isArray(wire) && wire.$perdure === UNKNOWN.$perdure) || Object.values(wire).some(holdsUnknown);
}
