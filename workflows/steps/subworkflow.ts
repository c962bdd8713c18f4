import type { SubworkflowStep } from "../../contracts/steps.js";
import { packSites } from "../children/pack.js";
import { resultOf, runChild } from "../children/run-child.js";
import { evaluateValue } from "../evaluate.js";
import { FORKED } from "../journal.js";
import { inside, type StepPlace } from "../place.js";
import { Scope } from "../scope.js";
import type { Value } from "../value.js";

export async function runSubworkflow(step: SubworkflowStep, place: StepPlace): Promise<Value> {
  const input =
    step.input === undefined
      ? (place.scope.get("input") as Value)
      : await evaluateValue(place, "input", step.input, "input");
  const { id } = step.workflow;
  const scope = new Scope(undefined, new Map([["input", input]]));
  const forked = place.scope.get(FORKED);
  if (forked !== undefined) scope.set(FORKED, forked);
  const site = await packSites(place, [inside(place, ["workflow"], { workflow: id, scope })]);
  const { outcome } = await runChild(place, { name: place.path, type: id, work: { type: "workflow" }, site });
  return resultOf(place, outcome);
}
