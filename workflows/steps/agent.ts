import type { AgentStep } from "../../contracts/agents/step.js";
import { RunError } from "../../contracts/errors.js";
import type { StepPlace } from "../place.js";
import type { Value } from "../value.js";

export async function runAgent(_step: AgentStep, _place: StepPlace): Promise<Value> {
  throw new RunError("no_route", "this build has no adapters");
}
