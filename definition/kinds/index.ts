import { type AgentStep, agentKind } from "./agent.js";
import { type ApprovalStep, approvalKind } from "./approval.js";
import { type BranchStep, branchKind } from "./branch.js";
import { type EndStep, endKind } from "./end.js";
import { type GraphStep, graphKind } from "./graph.js";
import { type GroupStep, groupKind } from "./group.js";
import type { Kind } from "./kind.js";
import { type LoopStep, loopKind } from "./loop.js";
import { type MapStep, mapKind } from "./map.js";
import { type ParallelStep, parallelKind } from "./parallel.js";
import { type PipelineStep, pipelineKind } from "./pipeline.js";
import { type RaceStep, raceKind } from "./race.js";
import { type SleepStep, sleepKind } from "./sleep.js";
import { type SubworkflowStep, subworkflowKind } from "./subworkflow.js";
import { type SuspendStep, suspendKind } from "./suspend.js";
import { type ToolStep, toolKind } from "./tool.js";
import { type TransformStep, transformKind } from "./transform.js";

export type Step =
  | ToolStep
  | AgentStep
  | TransformStep
  | MapStep
  | PipelineStep
  | ParallelStep
  | RaceStep
  | BranchStep
  | LoopStep
  | ApprovalStep
  | SuspendStep
  | SleepStep
  | GroupStep
  | SubworkflowStep
  | GraphStep
  | EndStep;

export type StepKind = Step["kind"];

export type StepOf<Kind extends StepKind> = Extract<Step, { kind: Kind }>;

const table: { [K in StepKind]: Kind<StepOf<K>> } = {
  tool: toolKind,
  agent: agentKind,
  transform: transformKind,
  map: mapKind,
  pipeline: pipelineKind,
  parallel: parallelKind,
  race: raceKind,
  branch: branchKind,
  loop: loopKind,
  approval: approvalKind,
  suspend: suspendKind,
  sleep: sleepKind,
  group: groupKind,
  subworkflow: subworkflowKind,
  graph: graphKind,
  end: endKind,
};

/** Every kind of step, by the name that a step has as its `kind`. */
export const kinds: ReadonlyMap<string, Kind<Step>> = new Map(Object.entries(table));

/** Returns the kind of a step that has been checked. */
export const kindOf = (step: Step): Kind<Step> => table[step.kind];
