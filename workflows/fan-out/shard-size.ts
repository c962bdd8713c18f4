import type { Step } from "../../contracts/steps.js";

/** How many tool calls a shard is sized for: at about six events each, its history stays small. */
const CALLS_IN_A_SHARD = 400;

/** What a step that leaves no event of its own weighs, for the time that it takes. */
const LIGHT = 0.1;

const sum = (steps: readonly Step[] = []): number => steps.reduce((total, step) => total + weigh(step), 0);

/** A guess at the history that a step leaves, in tool calls. If it is too low, segments take the excess. */
function weigh(step: Step): number {
  const extras = sum(step.catch?.steps) / 2 + (step.compensate === undefined ? 0 : 1);
  switch (step.kind) {
    case "tool": {
      const gated = (step.approval ?? step.tool.approval ?? "auto") !== "auto";
      const call = (step.dispatch ?? step.tool.dispatch) === "batch" ? LIGHT : 1;
      return extras + call + (gated ? 3 : 0) + (step.cacheable ? 2 : 0) + (step.tool.limits === undefined ? 0 : 3);
    }
    case "transform":
    case "end":
      return extras + LIGHT;
    case "group":
      return extras + sum(step.steps);
    case "branch":
      return extras + Math.max(sum(step.then), sum(step.otherwise));
    case "parallel":
      return extras + sum(step.branches.flatMap(({ steps }) => steps));
    case "loop":
      return extras + Math.min(step.maxIterations, 10) * sum(step.body);
    case "approval":
      return extras + 3 + Math.max(sum(step.onApprove), sum(step.onReject));
    case "sleep":
      return extras + 1;
    case "suspend":
    case "subworkflow":
    case "graph":
      return extras + 4;
    default:
      return extras + 20;
  }
}

/** How far a stated `shardSize` may go past the usual one, given that all of a shard's items may start at once. */
const LEEWAY = 4;

/** How many items go in a shard, if each has `stages` steps like these. */
export function shardSizeFor(samples: readonly Step[], stages: number, stated?: number): number {
  const weight = samples.length === 0 ? 1 : Math.max(LIGHT, sum(samples) / samples.length);
  // Later stages cannot be seen before they run, so each counts as an ordinary call at least.
  const usual = Math.max(1, Math.floor(CALLS_IN_A_SHARD / (weight + Math.max(weight, 1) * (stages - 1))));
  return stated === undefined ? usual : Math.min(stated, LEEWAY * usual);
}
