import { RunError } from "../../contracts/errors.js";
import type { FanOutStep, Selector } from "../../contracts/steps.js";
import { evaluate } from "../evaluate.js";
import { produceStep } from "../fan-out/produce-step.js";
import type { Place } from "../place.js";
import { hopsOf } from "./pack.js";

/** Finds the step, the list or the workflow at a place's address, making again the calls that led to it. */
export async function followAddress<T>(place: Place): Promise<T> {
  let found: unknown = place.execution.definition;
  for (const hop of hopsOf(place.address)) {
    if (found === undefined || found === null) break;
    found =
      typeof hop === "object"
        ? await produceStep(found as FanOutStep, place, hop)
        : (found as Record<string, unknown>)[hop];
    if (hop === "~steps") found = await evaluate(place, "steps", found as Selector);
  }
  if (found !== undefined && found !== null) return found as T;
  throw new RunError(
    "invalid_workflow",
    "the step cannot be found again. A body or a stage must be a pure function of its arguments.",
  );
}
