import type { Answer } from "../../contracts/gates.js";
import { SUBMITTED_GRAPH } from "../../contracts/graphs/submission.js";
import { gatePathProblem } from "../../definition/gate-paths.js";
import type { Execution } from "../execution/execution.js";

/** Says why an answer must not be held: the gate that it names can never open in this root's run. */
export function impossibleGate({ definition, run, host }: Execution, { kind, step }: Answer): string | undefined {
  // The paths of a submitted graph are its tasks' ids, which no definition has.
  if (step === undefined || definition === undefined || run.workflow === SUBMITTED_GRAPH) return undefined;
  const problem = gatePathProblem(definition, kind, step);
  // Older histories held such an answer, and so took a later event with its id for a duplicate.
  return problem !== undefined && host.patched("perdure-refuse-impossible-gate") ? problem : undefined;
}
