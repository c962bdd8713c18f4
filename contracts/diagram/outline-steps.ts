import { childPath } from "../paths.js";
import type { ApprovalStep, FanOutStep, Step } from "../steps.js";
import { atOnce, duration, within } from "./details.js";
import type { Box, Lane } from "./outline.js";
import { probe } from "./probe.js";

/** A body may give a map with the same body, for as long as a tree of items goes on. */
const DEEPEST_PROBE = 4;

/** The boxes of a list of steps. `depth` counts the fan-outs around it. */
export function outlineSteps(steps: readonly Step[], depth = 0): Box[] {
  return steps.map((step) => {
    const codes = step.catch?.codes?.join(", ");
    return {
      id: String(step.id),
      kind: step.kind,
      detail: detailOf(step),
      lanes: lanesOf(step, depth),
      catch: step.catch && lane(step.catch.steps, depth, codes ? `on ${codes}` : "on failure"),
      compensate: step.compensate && lane([step.compensate], depth, "undo"),
    };
  });
}

function lane(steps: readonly Step[] = [], depth: number, label?: string, infix = "/"): Lane {
  return { label, infix, boxes: outlineSteps(steps, depth) };
}

function lanesOf(step: Step, depth: number): Lane[] {
  switch (step.kind) {
    case "map":
    case "pipeline":
      return itemLanes(step, depth);
    case "parallel":
      return step.branches.map(({ id, steps }) => lane(steps, depth, id, `/${childPath("", id)}/`));
    case "branch":
      return [lane(step.then, depth, "yes"), lane(step.otherwise, depth, "no")];
    case "loop":
      return [lane(step.body, depth, "while", "[]/")];
    case "group":
      return [lane(step.steps, depth)];
    case "approval":
      return decisionLanes(step, depth);
    default:
      return [];
  }
}

function itemLanes(step: FanOutStep, depth: number): Lane[] {
  if (depth >= DEEPEST_PROBE) return [];
  const steps =
    step.kind === "map"
      ? [probe((any) => step.body(any, any, any))]
      : step.stages.map((stage) => probe((any) => stage(any, any, any, any)));
  if (!steps.every((found) => found !== undefined)) return [];
  try {
    const [only] = steps;
    // A body's group says no more than the frame around the body does.
    const bare = steps.length === 1 && only?.kind === "group" && !only.catch && !only.compensate;
    return [
      lane(bare ? only.steps : steps, depth + 1, "each item", bare ? `[]/${childPath("", String(only.id))}/` : "[]/"),
    ];
  } catch {
    // A stand-in took the place of something that a step needs, such as its list of steps.
    return [];
  }
}

function decisionLanes({ onApprove, onReject, continueOnReject }: ApprovalStep, depth: number): Lane[] {
  if (onApprove === undefined && onReject === undefined) return [];
  const fails = onApprove === undefined && continueOnReject !== true;
  return [lane(onApprove, depth, "approved"), { ...lane(onReject, depth, "rejected"), fails }];
}

function detailOf(step: Step): string | undefined {
  switch (step.kind) {
    case "tool":
      return String(step.tool.id);
    case "subworkflow":
      return String(step.workflow.id);
    case "map":
      return atOnce(step.parallelism ?? 1);
    case "pipeline":
      return atOnce(step.concurrency ?? 0);
    case "graph":
      return step.maxTasks === undefined ? undefined : `at most ${step.maxTasks} tasks`;
    case "loop":
      return `at most ${step.maxIterations}`;
    case "approval":
      return within(step.approvers, step.timeoutMs);
    case "suspend":
      return within(step.on, step.timeoutMs);
    case "sleep":
      return typeof step.durationMs === "number" ? duration(step.durationMs) : undefined;
    case "end":
      return step.error && String(step.error.code);
    case "agent":
      return typeof step.adapter === "string" ? step.adapter : step.sessionRef && `continues ${step.sessionRef}`;
    default:
      return undefined;
  }
}
