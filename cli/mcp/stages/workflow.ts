// `perdure mcp` gives this file to a worker as it would a user's, so it exports nothing but the workflow.

import { RunError } from "../../../contracts/errors.js";
import { invalidWorkflow } from "../../../definition/check-workflow.js";
import type { AgentStep } from "../../../definition/kinds/agent.js";
import type { Step } from "../../../definition/kinds/index.js";
import type { Bindings } from "../../../definition/step.js";
import type { Workflow } from "../../../definition/workflow.js";
import { standardSchema } from "../../../manifests/compile/json-schema.js";
import { type PlannedStep, planProblems, STAGES_WORKFLOW, type StagesPlan, stageId } from "./plan.js";

function replyOf(b: Bindings, label: string): unknown {
  const bound = b.steps[label] as { text?: string; output?: unknown };
  return "output" in bound ? bound.output : bound.text;
}

/** An earlier reply, in a tag that nothing in the reply can close. */
function quoted(b: Bindings, { label }: PlannedStep): string {
  const reply = replyOf(b, label);
  const text = (typeof reply === "string" ? reply : JSON.stringify(reply)).replace(/<(?=\s*\/?earlier_step)/gi, "&lt;");
  return `<earlier_step label=${JSON.stringify(label)}>\n${text}\n</earlier_step>`;
}

/**
 * Returns the earlier steps whose replies a step has not seen. A continued session already holds its own replies, and
 * all those from before its last turn.
 */
function unseenBy({ sessionRef }: PlannedStep, earlier: StagesPlan["stages"]): PlannedStep[] {
  const steps = earlier.flatMap(({ steps }) => steps);
  if (sessionRef === undefined) return steps;
  const originOf = (label: string): string => {
    const continued = steps.find((step) => step.label === label)?.sessionRef;
    return continued === undefined ? label : originOf(continued);
  };
  const isOwn = ({ label }: PlannedStep): boolean => originOf(label) === originOf(sessionRef);
  const lastTurn = earlier.findLastIndex(({ steps }) => steps.some(isOwn));
  return earlier.slice(lastTurn).flatMap(({ steps }) => steps.filter((step) => !isOwn(step)));
}

function agentStep(planned: PlannedStep, plan: StagesPlan, stage: number): AgentStep {
  const { label, adapter, prompt, sessionRef, cacheable, policy } = planned;
  const schema = planned.outputSchema ?? (stage === plan.stages.length - 1 ? plan.outputSchema : undefined);
  return {
    kind: "agent",
    id: label,
    ...{ adapter, sessionRef, cacheable, policy },
    prompt: (b) =>
      [...unseenBy(planned, plan.stages.slice(0, stage)).map((step) => quoted(b, step)), prompt].join("\n\n"),
    outputSchema: schema && standardSchema(schema),
  };
}

function stepsOf(plan: StagesPlan): Step[] {
  const problems = planProblems(plan);
  if (problems.length > 0) throw new RunError("input_invalid", invalidWorkflow(problems).reason);
  return plan.stages.map((stage, index) => {
    const id = stageId(stage, index);
    const steps = stage.steps.map((planned) => agentStep(planned, plan, index));
    if (steps.length === 1) return { kind: "group", id, steps };
    return { kind: "parallel", id, branches: steps.map((step, at) => ({ id: String(at + 1), steps: [step] })) };
  });
}

const stages: Workflow = {
  id: STAGES_WORKFLOW,
  description: "Runs agents in stages, each of which waits for the one before and reads its replies.",
  steps: [],
  "~steps": (b) => stepsOf(b.input as StagesPlan),
  output: (b) => {
    const last = (b.input as StagesPlan).stages.at(-1)?.steps ?? [];
    return Object.fromEntries(last.map(({ label }) => [label, replyOf(b, label)]));
  },
};

export default stages;
