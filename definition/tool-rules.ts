import { isRecord } from "../contracts/json.js";
import {
  amount,
  callable,
  duration,
  flag,
  integerFrom,
  listOf,
  name,
  object,
  oneOf,
  positive,
  type Rule,
  type Rules,
  refined,
  required,
  rule,
  schema,
  temporalName,
  text,
} from "../contracts/rules.js";
import { approvalRule } from "./approval.js";
import { driverKinds } from "./driver.js";
import { hasExecute } from "./tool.js";
import type { ToolChoice, ToolRef } from "./tool-route.js";

export const retryRule = object({
  maxAttempts: integerFrom(1),
  initialMs: amount,
  backoff: oneOf("exponential", "fixed"),
});

const limitFields = { concurrency: integerFrom(1), ratePerSecond: positive };

export const limitsRule = object(limitFields);

export const callPolicyRules = {
  timeoutMs: duration,
  retry: retryRule,
  approval: approvalRule,
  dispatch: oneOf("activity", "local", "batch"),
  taskQueue: temporalName,
};

const toolRules = {
  id: required(name),
  name: text,
  description: text,
  // Not required: the stub of a tool from a `*.driver.ts` file has no schemas.
  inputSchema: schema,
  outputSchema: schema,
  version: name,
  idempotent: flag,
  mutates: listOf(text),
  defaultDriver: name,
  limits: object({ ...limitFields, key: callable }),
  execute: callable,
  ...callPolicyRules,
};

const driver = rule(
  `a driver, with an id, a kind (${driverKinds.join(", ")}) and "implements"`,
  (value) =>
    hasExecute(value) ||
    (isRecord(value) &&
      name.holds(value.id) &&
      (driverKinds as readonly unknown[]).includes(value.kind) &&
      Array.isArray(value.implements) &&
      value.implements.every((entry) => isRecord(entry) && name.holds(entry.tool))),
);

/** The fields of a `ToolRoute`. */
export const toolRouteRules = { tool: required(object(toolRules)), candidates: listOf(driver), driver: name };

export function missingDriver({ tool, candidates }: ToolChoice): string | undefined {
  if (candidates !== undefined || hasExecute(tool)) return undefined;
  const remedies = 'Give the tool an "execute" function, or list the drivers that implement it in "candidates"';
  return `nothing can run the tool "${tool.id}". ${remedies}`;
}

/** Returns the rule for a `ToolRef` that may have `more` fields. */
export function toolRefWith(more: Rules): Rule {
  const [route, tool] = [object({ ...toolRouteRules, ...more }), object({ ...toolRules, ...more })];
  return refined(rule("an object", isRecord), (ref: ToolRef, walker) => {
    const before = walker.problems.length;
    walker.check("tool" in ref || !("id" in ref) ? route : tool, ref);
    const problem = walker.problems.length === before ? missingDriver("tool" in ref ? ref : { tool: ref }) : undefined;
    return problem === undefined ? ref : walker.error(problem);
  });
}

export const toolRef = toolRefWith({});
