import { RunError } from "../../contracts/errors.js";
import type { GraphTask } from "../../contracts/graphs/graph.js";
import type { GraphStep } from "../../contracts/graphs/step.js";
import type { FanOutStep, Selector } from "../../contracts/steps.js";
import { read } from "../calls/stored-values.js";
import { evaluate } from "../evaluate.js";
import { produceStep } from "../fan-out/produce-step.js";
import { taskStep } from "../graphs/task-step.js";
import type { Place } from "../place.js";
import { hopsOf } from "./pack.js";

/** Finds the step, the list or the workflow at a place's address, making again the calls that led to it. */
export async function followAddress<T>(place: Place): Promise<T> {
  let found: unknown = place.execution.definition;
  for (const hop of hopsOf(place.address)) {
    if (found === undefined || found === null) break;
    if (typeof hop !== "object") found = (found as Record<string, unknown>)[hop];
    else if ("task" in hop) found = taskStep(found as GraphStep, (await read(place, hop.task)) as GraphTask);
    else found = await produceStep(found as FanOutStep, place, hop);
    if (hop === "~steps") found = await evaluate(place, "steps", found as Selector);
  }
  if (found !== undefined && found !== null) return found as T;
  throw new RunError(
    "invalid_workflow",
    "the step cannot be found again. A body or a stage must be a pure function of its arguments.",
  );
}
