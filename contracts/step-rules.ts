import { agentConflict, agentRules } from "./agents/step.js";
import {
  amount,
  duration,
  either,
  flag,
  integerFrom,
  listOf,
  name,
  object,
  oneOf,
  type Rules,
  required,
  rule,
  schema,
  selector,
  text,
} from "./field-rules.js";
import { graphConflict, graphStepRules } from "./graphs/step.js";
import { isRecord } from "./json.js";
import { limits } from "./limits.js";
import type { Step, StepKind } from "./steps.js";
import { callPolicyRules, toolRouteRules } from "./tool-rules.js";
import { isUnrepeatable } from "./tools.js";

export const stepList = rule("an array of steps", Array.isArray);

const base: Rules = {
  kind: required(name),
  id: required(name),
  description: text,
  catch: object({ codes: listOf(name), steps: required(stepList) }),
  compensate: rule("a step", isRecord),
  "~next": selector,
};

const fanOut: Rules = {
  over: required(selector),
  onError: oneOf("throw", "collect"),
  onBudget: oneOf("stop"),
  shardSize: integerFrom(1),
};

const date = rule("a Date", (value) => Object.prototype.toString.call(value) === "[object Date]");

const ownRules: Record<StepKind, Rules> = {
  tool: { ...toolRouteRules, input: required(selector), context: selector, cacheable: flag, ...callPolicyRules },
  agent: agentRules,
  transform: { compute: required(selector) },
  map: { ...fanOut, body: required(selector), parallelism: integerFrom(0) },
  pipeline: { ...fanOut, stages: required(listOf(selector, 1)), concurrency: integerFrom(0) },
  parallel: { branches: required(listOf(object({ id: required(name), steps: required(stepList) }))) },
  branch: { cond: required(selector), then: required(stepList), otherwise: stepList },
  loop: {
    while: required(selector),
    maxIterations: required(integerFrom(0)),
    body: required(stepList),
    onLimit: oneOf("stop", "fail"),
  },
  approval: {
    prompt: required(either(text, selector)),
    approvers: listOf(name),
    artifacts: selector,
    value: selector,
    valueSchema: schema,
    timeoutMs: duration,
    onApprove: stepList,
    onReject: stepList,
    continueOnReject: flag,
  },
  suspend: {
    on: required(listOf(name, 1)),
    key: selector,
    timeoutMs: duration,
    payloadSchema: schema,
    output: selector,
  },
  sleep: { durationMs: either(amount, selector), until: either(either(date, name), selector) },
  group: { steps: required(stepList) },
  subworkflow: { workflow: required(rule("a workflow", isRecord)), input: selector },
  graph: graphStepRules,
  end: { output: selector, error: object({ code: required(name), message: required(either(text, selector)) }) },
};

export const stepRules: ReadonlyMap<string, Rules> = new Map(
  Object.entries(ownRules).map(([kind, rules]) => [kind, { ...base, ...rules }]),
);

/** What is wrong between the fields of a step whose fields are each right. */
export function conflictIn(step: Step): string | undefined {
  switch (step.kind) {
    case "tool":
      return (step.dispatch ?? step.tool.dispatch) === "local" && isUnrepeatable(step.tool)
        ? `"${step.tool.id}" mutates and is not idempotent, so it cannot have dispatch "local": a lost call would ` +
            'leave no trace. Use "activity" or "batch"'
        : undefined;
    case "agent":
      return agentConflict(step);
    case "graph":
      return graphConflict(step);
    case "map":
    case "pipeline":
      return step.onBudget === "stop" && step.onError !== "collect"
        ? '"onBudget": "stop" needs "onError": "collect"'
        : undefined;
    case "parallel":
      return step.branches.length > limits.branches
        ? `it has ${step.branches.length} branches, over the limit of ${limits.branches}. Use a map`
        : undefined;
    case "sleep":
      return (step.durationMs === undefined) === (step.until === undefined)
        ? 'give exactly one of "durationMs" and "until"'
        : undefined;
    case "end":
      return step.output !== undefined && step.error !== undefined ? 'give "output" or "error", not both' : undefined;
    default:
      return undefined;
  }
}
