import { RunError } from "../../contracts/errors.js";
import type { Step } from "../../definition/kinds/index.js";
import type { Bindings } from "../../definition/step.js";
import { compileStep } from "./compile-step.js";
import type { CompileContext } from "./context.js";
import { describeViolations, validatorOf } from "./json-schema.js";
import { DEFAULT_MAX_STEPS, END, type Manifest, type ManifestStep } from "./manifest.js";
import { allSteps, compensationIds, type RoutedStep, routedSteps } from "./routes.js";

export interface CompileListOptions {
  /** Default: the first step. */
  start?: string;
  /** Returns the id of a step to run after `last`, where `last` would end the list. */
  exit?(last: string): string;
}

/** Compiles a list of steps into one in which each step names its successor. */
export function compileList(
  list: readonly ManifestStep[],
  context: CompileContext,
  options: CompileListOptions = {},
): Step[] {
  const { manifest } = context;
  const { max_steps: maxSteps = DEFAULT_MAX_STEPS } = manifest;
  const routedList = routedSteps(list, compensationIds(manifest.steps));
  // A route to a step that needs approval leads to the gate before it.
  const entryIds = new Map(routedList.map(({ step }) => [step.id, gateBefore(step, context)?.id ?? step.id]));
  const isStart = ({ step }: RoutedStep): boolean => step.id === options.start;

  return [...routedList.filter(isStart), ...routedList.filter((routed) => !isStart(routed))].flatMap((routed) => {
    const { step, route, hasNoOutput } = compileStep(routed, context);
    const checkOutput = outputCheck(routed.step);
    const next = (b: Bindings, taken: number): string | null => {
      if (!hasNoOutput?.(b)) checkOutput(b);
      const target = route?.(b) ?? routed.defaultNext;
      if (target === END) return options.exit?.(step.id) ?? null;
      if (taken < maxSteps) return entryIds.get(target) ?? target;
      throw new RunError("max_steps", `"${target}" would come next, but max_steps (${maxSteps}) steps have run`);
    };
    const connected = { ...step, "~next": next, compensate: compensationOf(routed.step, context) };
    const gate = gateBefore(routed.step, context);
    return gate === undefined ? [connected] : [gate, connected];
  });
}

function outputCheck({ id, kind, outputs }: ManifestStep): (b: Bindings) => void {
  // An agent step checks its own output, so that it can ask the model again.
  if (outputs === undefined || kind === "agent") return () => {};
  const validate = validatorOf(outputs);
  return (b) => {
    const violations = validate(b.steps[id]);
    if (violations.length > 0) throw new RunError("output_invalid", describeViolations("output", violations));
  };
}

/** Returns an approval step to put before a step that needs one. A tool step opens its own gate. */
function gateBefore(step: ManifestStep, { manifest, select }: CompileContext): Step | undefined {
  if (step.kind === "tool" || (step.approval ?? inheritedApproval(step, manifest)) !== "always") return undefined;
  const prompt = `Run the ${step.kind} step "${step.id}"?`;
  return { kind: "approval", id: `${step.id}:approval`, prompt, artifacts: select(step.inputs) };
}

// The manifest's own `approval` already reaches each step inside a map, a loop or a parallel step.
function inheritedApproval({ kind }: ManifestStep, manifest: Manifest): Manifest["approval"] {
  return kind === "subworkflow" || kind === "agent" ? manifest.approval : undefined;
}

function compensationOf({ id, compensation }: ManifestStep, context: CompileContext): Step | undefined {
  const undo = compensation && allSteps(context.manifest.steps).find((step) => step.id === compensation);
  if (!undo) return undefined;
  const { step } = compileStep({ step: { inputs: `$steps.${id}`, ...undo }, defaultNext: END }, context);
  const gate = gateBefore(undo, context);
  return gate === undefined ? step : { kind: "group", id: `${undo.id}:approved`, steps: [gate, step] };
}
