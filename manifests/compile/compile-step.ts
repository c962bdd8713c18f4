import type { Step } from "../../definition/kinds/index.js";
import { compileAgent, compileSubworkflow, compileTool } from "./compile-calls.js";
import { compileApproval, compileSuspend } from "./compile-gates.js";
import type { CompileContext, CompiledStep } from "./context.js";
import { isTrue } from "./evaluate-expression.js";
import type { ManifestStep } from "./manifest.js";
import { type Expression, parseExpression, referencesOf } from "./parse-expression.js";
import { allSteps, type RoutedStep, routedSteps, successorsOf } from "./routes.js";

export function compileStep({ step, defaultNext }: RoutedStep, context: CompileContext): CompiledStep {
  switch (step.kind) {
    case "tool":
      return { step: compileTool(step, context) };
    case "subworkflow":
      return { step: compileSubworkflow(step, context) };
    case "agent":
      return { step: compileAgent(step, context) };
    case "approval":
      return compileApproval(step, defaultNext, context);
    case "suspend":
      return compileSuspend(step, defaultNext);
    case "branch":
      return compileBranch(step, defaultNext, context);
    case "parallel": {
      const branches = step.branches.map(({ id, steps }) => ({ id, steps: context.list(steps) }));
      return { step: { kind: "parallel", id: step.id, branches } };
    }
    case "map":
      return { step: compileMap(step, context) };
    case "loop":
      return { step: compileLoop(step, context) };
  }
}

function expressionOf(source: string | boolean): Expression {
  const parsed = parseExpression(source);
  if (parsed.problem !== undefined) throw new Error(parsed.problem);
  return parsed.value;
}

/** The choice is the step's output, so that the run's records show which route it took. */
function compileBranch(step: ManifestStep<"branch">, defaultNext: string, { sources }: CompileContext): CompiledStep {
  const choices = step.branches.map(({ when, next }) => ({ when: expressionOf(when), next }));
  return {
    step: {
      kind: "transform",
      id: step.id,
      compute: (b) => ({ next: choices.find(({ when }) => isTrue(when, sources(b)))?.next ?? defaultNext }),
    },
    route: (b) => (b.steps[step.id] as { next: string }).next,
  };
}

function compileMap(step: ManifestStep<"map">, context: CompileContext): Step {
  const steps = context.list(step.steps);
  // A single step needs no group around it, unless it can route back to itself, as a rejected approval may.
  const repeats = routedSteps(step.steps, new Set()).some((routed) => successorsOf(routed).includes(routed.step.id));
  const body: Step = steps.length === 1 && steps[0] && !repeats ? steps[0] : { kind: "group", id: "item", steps };
  return { kind: "map", id: step.id, over: context.select(step.over), parallelism: step.parallelism, body: () => body };
}

function compileLoop(step: ManifestStep<"loop">, context: CompileContext): Step {
  const condition = expressionOf(step.while);
  const own = new Set(allSteps(step.steps).map(({ id }) => id));
  const needsBody = referencesOf(condition).some((reference) => reference.root === "steps" && own.has(reference.step));
  return {
    kind: "loop",
    id: step.id,
    while: (b, iteration) => (iteration === 0 && needsBody) || isTrue(condition, context.sources(b)),
    maxIterations: step.max_iterations,
    onLimit: "fail",
    body: context.list(step.steps),
  };
}
