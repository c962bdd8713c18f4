import { settingsRules } from "../contracts/agents/settings.js";
import { isRecord } from "../contracts/json.js";
import {
  anything,
  flag,
  listOf,
  object,
  oneOf,
  type Rule,
  type Rules,
  refined,
  required,
  rule,
} from "../contracts/rules.js";
import type { ManifestKind } from "./compile/manifest.js";
import { byKind, chosen, mapping, matching, name, refused, refuseIf, string, textUpTo, wholeNumber } from "./rules.js";
import { jsonSchema } from "./schema-rule.js";

const kebabCase = matching(
  "2 to 64 lower-case letters, digits and dashes, from a letter to a letter or a digit",
  /^[a-z][a-z0-9-]{0,62}[a-z0-9]$/,
);

/** A faulty id is reported but kept, since otherwise each mention of it would be one more error. */
export const id = refined(
  anything,
  (value, walker) => walker.check(kebabCase, value) ?? (string.holds(value) ? value : undefined),
);

export const duration = wholeNumber(1);
export const riskLevel = wholeNumber(0, 3);
export const retry = object({
  max_attempts: required(wholeNumber(1, 20)),
  backoff: oneOf("fixed", "exponential"),
  initial_ms: wholeNumber(0),
});
export const mappedValue = rule("a mapping or a reference", (value) => isRecord(value) || typeof value === "string");

export const approval = refuseIf(
  (value) => typeof value === "string" && value.startsWith("policy:"),
  "Perdure has no policy engine for a policy: approval. Write always, on-mutate or auto",
  oneOf("auto", "always", "on-mutate", "per-step"),
);

const stepApproval = refuseIf(
  (value) => value === "on-mutate",
  "only a tool says whether it mutates. Write always, or put on-mutate on the tool steps",
  approval,
);

const tool = refuseIf(
  (value) => isRecord(value) && "entry" in value,
  "AIP-15 forbids an inline tool: { entry }. Define the tool with defineTool, implement it in a driver, and write its id here",
  name,
);

const approver = refuseIf(
  (value) => isRecord(value) && (value.role ?? value.userId ?? undefined) === undefined,
  'needs a "role" or a "userId"',
  object({ role: name, userId: name }),
);

/** A reference may stand for the value, which is then checked as the step starts. */
const orReference = (literal: Rule): Rule =>
  chosen((value) => (typeof value === "string" && value.startsWith("$") ? anything : literal));

const settings = orReference(
  object(Object.fromEntries(Object.entries(settingsRules).map(([field, rule]) => [field, orReference(rule)]))),
);

const condition = required(rule("an expression", (value) => typeof value === "string" || typeof value === "boolean"));
export const steps: Rule = required(chosen(() => listOf(step, 1)));
const route = object({ next: name });
const call: Rules = { inputs: mappedValue, timeout_ms: duration, retry };

const notForThisKind = (what: string): Rule =>
  refused(`Perdure cannot apply ${what} to this kind of step. Put it on a tool step`);

const common: Rules = {
  id: required(id),
  kind: required(anything),
  name: textUpTo(80),
  description: textUpTo(1_000),
  outputs: jsonSchema,
  next: name,
  approval: stepApproval,
  risk_level: riskLevel,
  compensation: name,
  inputs: refused("this kind of step takes no inputs: references read $input and $steps directly"),
  timeout_ms: notForThisKind("a timeout"),
  retry: notForThisKind("retries"),
};

/** `defaults` replace the fields that are faulty or missing, so that later checks can rely on them. */
export const objectWithDefaults = (fields: Rules, defaults: object): Rule =>
  refined(anything, (value, walker) => ({ ...defaults, ...(walker.check(object(fields), value) as object) }));

const kind = (fields: Rules, defaults = {}): Rule =>
  objectWithDefaults({ ...common, ...fields }, { id: "", ...defaults });

const branchId = matching("letters, digits, dashes and underscores", /^[\p{L}\p{N}_-]+$/u);
const parallelBranch = objectWithDefaults({ id: required(branchId), steps, next: name }, { steps: [] });
const choice = object({ when: condition, next: required(name) });
const resume = object({ on: required(listOf(name, 1)), timeout_ms: duration, on_timeout: name });
const items = matching("a reference, such as $input.lines", /^\$\p{L}/u);

const toolFields: Rules = { ...call, approval, pinned_provider: name, tool: required(tool) };
const action = required(refused('Perdure has no registry of AIP-39 actions. Write "tool:" with the id of a tool'));

const resultFields = object({ max_repairs: wholeNumber(0), verifier: name, require_verified: flag });

const kinds: Record<ManifestKind, Rule> = {
  // A step with an `action` gets the error about that, and none about a missing `tool`.
  tool: chosen((value) => kind(isRecord(value) && "action" in value ? { ...toolFields, tool, action } : toolFields)),
  branch: kind({ branches: required(listOf(choice, 1)), default: name }, { branches: [] }),
  parallel: kind({ branches: required(listOf(parallelBranch, 2)) }, { branches: [] }),
  suspend: kind({ resume: required(resume), timeout_ms: duration }, { resume: {} }),
  approval: kind({
    prompt: required(name),
    approvers: required(listOf(approver, 1)),
    inputs: mappedValue,
    artifacts: listOf(anything),
    timeout_ms: duration,
    on_approve: route,
    on_reject: route,
    on_timeout: name,
  }),
  map: kind({ over: required(items), steps, parallelism: wholeNumber(0) }, { steps: [] }),
  loop: kind({ while: condition, max_iterations: required(wholeNumber(1, 1_000)), steps }, { steps: [] }),
  subworkflow: kind({ workflow: required(name), inputs: mappedValue, timeout_ms: duration }),
  agent: kind({
    ...call,
    prompt: required(name),
    adapter: name,
    system: string,
    cwd: name,
    tools: listOf(name),
    fallback: listOf(name),
    files: anything,
    context: mapping,
    session_ref: name,
    max_retries: wholeNumber(0),
    result: refined(anything, (value, walker) => walker.check(resultFields, value === true ? {} : value)),
    max_continuations: wholeNumber(0),
    max_output_tokens: wholeNumber(1),
    settings,
    prompt_cache: flag,
    policy: object({ awaiting: required(oneOf("auto-allow", "escalate", "fail")) }),
    cacheable: flag,
  }),
};

/** A step of an unknown kind keeps its `id` and `next`, so that the routes through it cause no further errors. */
const step = byKind(kinds, ({ id, next }) => ({
  id: typeof id === "string" ? id : "",
  kind: "unknown",
  next: typeof next === "string" ? next : undefined,
}));
