import { isRecord } from "../contracts/json.js";
import {
  amount,
  duration,
  flag,
  integerFrom,
  listOf,
  name,
  object,
  oneOf,
  positive,
  required,
  rule,
  schema,
  text,
} from "../contracts/rules.js";
import { driverKinds } from "./driver.js";

export const retryRule = object({
  maxAttempts: integerFrom(1),
  initialMs: amount,
  backoff: oneOf("exponential", "fixed"),
});

export const limitsRule = object({ concurrency: integerFrom(1), ratePerSecond: positive });

export const callPolicyRules = {
  timeoutMs: duration,
  retry: retryRule,
  approval: oneOf("always", "on-mutate", "auto"),
  dispatch: oneOf("activity", "local", "batch"),
  taskQueue: name,
};

const tool = object({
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
  limits: limitsRule,
  ...callPolicyRules,
});

const driver = rule(
  `a driver, with an id, a kind (${driverKinds.join(", ")}) and "implements"`,
  (value) =>
    isRecord(value) &&
    name.holds(value.id) &&
    (driverKinds as readonly unknown[]).includes(value.kind) &&
    Array.isArray(value.implements) &&
    value.implements.every((entry) => isRecord(entry) && name.holds(entry.tool)),
);

/** The fields of a `ToolRoute`. */
export const toolRouteRules = { tool: required(tool), candidates: required(listOf(driver)), driver: name };
