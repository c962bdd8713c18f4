import type { JsonObject } from "../../../contracts/json.js";
import { listChoices } from "../../../contracts/text.js";
import type { AgentStep } from "../../../definition/kinds/agent.js";

export const STAGES_WORKFLOW = "stages";

export const planLimits = { stages: 20, stepsInStage: 50 } as const;

export interface PlannedStep extends Pick<AgentStep, "sessionRef" | "cacheable" | "policy"> {
  /** The step's id. */
  label: string;
  adapter?: string;
  prompt: string;
  /** A JSON Schema. */
  outputSchema?: JsonObject;
}

export interface PlannedStage {
  label?: string;
  steps: PlannedStep[];
}

/** The input of the workflow `stages`: the steps of a stage run side by side, and each stage waits for the last. */
export interface StagesPlan {
  stages: PlannedStage[];
  /** For the steps of the last stage that have none. */
  outputSchema?: JsonObject;
}

/** The number keeps a stage apart from a step of the same label, whose output it would otherwise replace. */
export const stageId = ({ label = "stage" }: PlannedStage, index: number): string => `${index + 1}-${label}`;

/** What is wrong between the steps of a plan that has the right shape. */
export function planProblems({ stages }: StagesPlan): string[] {
  const problems: string[] = [];
  const taken = new Set(stages.map(stageId));
  /** By each earlier step's label, the label of the step that began its session. */
  const origins = new Map<string, string>();
  for (const [stage, { steps }] of stages.entries()) {
    const continued = new Set<string>();
    for (const [index, { label, adapter, sessionRef }] of steps.entries()) {
      const report = (field: string, text: string): void =>
        void problems.push(`stages[${stage}].steps[${index}].${field}: ${text}`);
      if (taken.has(label)) report("label", `${JSON.stringify(label)} is taken. Give each step a label of its own`);
      taken.add(label);
      if (sessionRef === undefined) {
        if (adapter === undefined) report("adapter", 'is missing. Only a step with a "sessionRef" can do without');
        continue;
      }
      const origin = origins.get(sessionRef);
      if (origin === undefined) {
        const choices = listChoices(origins.keys());
        report("sessionRef", `${JSON.stringify(sessionRef)} is no step of an earlier stage. Those are: ${choices}`);
      } else if (continued.has(origin)) {
        report("sessionRef", "another step of this stage continues that session. Move one to a later stage");
      } else continued.add(origin);
    }
    for (const { label, sessionRef } of steps) origins.set(label, origins.get(sessionRef ?? label) ?? label);
  }
  return problems;
}
