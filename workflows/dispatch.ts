import type { Step, StepKind, StepOf } from "../definition/kinds/index.js";
import type { StepContext } from "./context.js";
import { followIfStopped } from "./follow/follow-or-run.js";
import { runAgent } from "./steps/agent.js";
import { runApproval } from "./steps/approval.js";
import { runBranch } from "./steps/branch.js";
import { runEnd } from "./steps/end.js";
import { runGraphStep } from "./steps/graph.js";
import { runGroup } from "./steps/group.js";
import { runLoop } from "./steps/loop.js";
import { runMap } from "./steps/map.js";
import { runParallel } from "./steps/parallel.js";
import { runPipeline } from "./steps/pipeline.js";
import { runRace } from "./steps/race.js";
import { runSleep } from "./steps/sleep.js";
import { runSubworkflow } from "./steps/subworkflow.js";
import { runSuspend } from "./steps/suspend.js";
import { runToolStep } from "./steps/tool.js";
import { runTransform } from "./steps/transform.js";
import type { Value } from "./value.js";

const runners: { [Kind in StepKind]: (step: StepOf<Kind>, ctx: StepContext) => Promise<Value> } = {
  tool: runToolStep,
  agent: runAgent,
  transform: runTransform,
  map: runMap,
  pipeline: runPipeline,
  parallel: runParallel,
  race: runRace,
  branch: runBranch,
  loop: runLoop,
  approval: runApproval,
  suspend: runSuspend,
  sleep: runSleep,
  group: runGroup,
  subworkflow: runSubworkflow,
  graph: runGraphStep,
  end: runEnd,
};

/** The parts of these steps run side by side, or in a child. */
const CONCURRENT: ReadonlySet<StepKind> = new Set(["map", "pipeline", "parallel", "race", "subworkflow", "graph"]);

function run(step: Step, ctx: StepContext): Promise<Value> {
  const { kind } = step;
  const runKind = (): Promise<Value> => runners[kind](step as never, ctx);
  return CONCURRENT.has(kind) ? followIfStopped(ctx, kind, runKind) : runKind();
}

/** Runs what is particular to a step's kind. `runStep` does all that the kinds have in common. */
export function dispatch(step: Step, ctx: StepContext): Promise<Value> {
  return ctx.execution.planner?.plan(step, ctx, () => run(step, ctx)) ?? run(step, ctx);
}
