import { isRecord } from "../contracts/json.js";
import type { ManifestKind } from "./compile/manifest.js";
import {
  anything,
  boolean,
  byKind,
  type Fields,
  fields,
  integer,
  listOf,
  mapping,
  matching,
  must,
  name,
  oneOf,
  type Rule,
  refused,
  string,
  text,
} from "./rules.js";
import { jsonSchema } from "./schema-rule.js";

const kebabCase = matching(
  "2 to 64 lower-case letters, digits and dashes, from a letter to a letter or a digit",
  /^[a-z][a-z0-9-]{0,62}[a-z0-9]$/,
);

/** A faulty id is kept all the same, or each mention of it would be one more error. */
export const id: Rule = (value, at, report) =>
  kebabCase(value, at, report) ?? (typeof value === "string" ? value : undefined);

export const duration = integer(1);
export const riskLevel = integer(0, 3);
export const retry = fields(
  { max_attempts: integer(1, 20) },
  { backoff: oneOf("fixed", "exponential"), initial_ms: integer(0) },
);
export const mappedValue = must("a mapping or a reference", (value) => isRecord(value) || typeof value === "string");

export const approval: Rule = (value, at, report) =>
  typeof value === "string" && value.startsWith("policy:")
    ? report.error(at, "Perdure has no policy engine for a policy: approval. Write always, on-mutate or auto")
    : oneOf("auto", "always", "on-mutate", "per-step")(value, at, report);

const stepApproval: Rule = (value, at, report) =>
  value === "on-mutate"
    ? report.error(at, "only a tool says whether it mutates. Write always, or put on-mutate on the tool steps")
    : approval(value, at, report);

const tool: Rule = (value, at, report) =>
  isRecord(value) && "entry" in value
    ? report.error(
        at,
        "AIP-15 forbids an inline tool: { entry }. Define the tool with defineTool, implement it in a driver, and write its id here",
      )
    : name(value, at, report);

const approver: Rule = (value, at, report) =>
  isRecord(value) && (value.role ?? value.userId ?? undefined) === undefined
    ? report.error(at, 'needs a "role" or a "userId"')
    : fields({}, { role: name, userId: name })(value, at, report);

const condition = must("an expression", (value) => typeof value === "string" || typeof value === "boolean");
const steps: Rule = (value, at, report) => listOf(step, 1)(value, at, report);
const route = fields({}, { next: name });
const call: Fields = { inputs: mappedValue, timeout_ms: duration, retry };

const inner = (what: string): Rule =>
  refused(`Perdure cannot apply ${what} to this kind of step. Put it on a tool step`);

const common: Fields = {
  name: text(80),
  description: text(1_000),
  outputs: jsonSchema,
  next: name,
  approval: stepApproval,
  risk_level: riskLevel,
  compensation: name,
  inputs: refused("this kind of step takes no inputs: references read $input and $steps directly"),
  timeout_ms: inner("a timeout"),
  retry: inner("retries"),
};

/** `empty` stands in for the lists that are faulty, so that later checks need not ask whether each is there. */
function kind(required: Fields, optional: Fields = {}, empty: object = {}): Rule {
  const rule = fields({ id, kind: anything, ...required }, { ...common, ...optional });
  return (value, at, report) => ({ id: "", ...empty, ...(rule(value, at, report) as object) });
}

const parallelBranch: Rule = (value, at, report) => {
  const branchId = matching("letters, digits, dashes and underscores", /^[\p{L}\p{N}_-]+$/u);
  return { steps: [], ...(fields({ id: branchId, steps }, { next: name })(value, at, report) as object) };
};

const toolFields: Fields = { ...call, approval, pinned_provider: name };
const action = refused('Perdure has no registry of AIP-39 actions. Write "tool:" with the id of a tool');

const resultFields = fields({}, { max_repairs: integer(0), verifier: name, require_verified: boolean });

const kinds: Record<ManifestKind, Rule> = {
  tool: (value, at, report) =>
    (isRecord(value) && "action" in value ? kind({ action }, { ...toolFields, tool }) : kind({ tool }, toolFields))(
      value,
      at,
      report,
    ),
  branch: kind({ branches: listOf(fields({ when: condition, next: name }), 1) }, { default: name }, { branches: [] }),
  parallel: kind({ branches: listOf(parallelBranch, 2) }, {}, { branches: [] }),
  suspend: kind(
    { resume: fields({ on: listOf(name, 1) }, { timeout_ms: duration, on_timeout: name }) },
    { timeout_ms: duration },
    { resume: {} },
  ),
  approval: kind(
    { prompt: name, approvers: listOf(approver, 1) },
    {
      inputs: mappedValue,
      artifacts: listOf(anything),
      timeout_ms: duration,
      on_approve: route,
      on_reject: route,
      on_timeout: name,
    },
  ),
  map: kind(
    { over: matching("a reference, such as $input.lines", /^\$\p{L}/u), steps },
    { parallelism: integer(0) },
    { steps: [] },
  ),
  loop: kind({ while: condition, max_iterations: integer(1, 1_000), steps }, {}, { steps: [] }),
  subworkflow: kind({ workflow: name }, { inputs: mappedValue, timeout_ms: duration }),
  agent: kind(
    { prompt: name },
    {
      ...call,
      adapter: name,
      system: string,
      cwd: name,
      tools: listOf(name),
      fallback: listOf(name),
      files: anything,
      context: mapping,
      session_ref: name,
      max_retries: integer(0),
      result: (value, at, report) => resultFields(value === true ? {} : value, at, report),
      max_continuations: integer(0),
      max_output_tokens: integer(1),
      policy: fields({ awaiting: oneOf("auto-allow", "escalate", "fail") }),
      cacheable: boolean,
    },
  ),
};

/** A step of an unknown kind still holds its id and its place. */
export const step: Rule = byKind(kinds, (value) => {
  const { id, next } = value as Record<string, unknown>;
  return { id: typeof id === "string" ? id : "", kind: "unknown", next: typeof next === "string" ? next : undefined };
});
