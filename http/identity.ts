import { RunError } from "../contracts/errors.js";
import { type Identity, PERMISSIONS, type Permission } from "../contracts/identity.js";
import {
  checkOptions,
  listOf,
  name,
  object,
  oneOf,
  type Rule,
  type Rules,
  required,
  rule,
} from "../contracts/rules.js";
import { runOptionRules } from "../contracts/run-options.js";
import { tagFilterRule } from "../contracts/tags.js";

export type { Authenticate, Identity, Permission } from "../contracts/identity.js";

/** A gate that lists "role:finance" would take a person of that name for the role. */
export const whoRule: Rule = rule(
  'a name that does not begin with "role:"',
  (who) => name.holds(who) && !(who as string).startsWith("role:"),
);

const identityRules: Rules = {
  who: required(whoRule),
  roles: listOf(name),
  can: required(listOf(oneOf(...PERMISSIONS))),
  // A tenant that was not found must not mean every tenant.
  tags: tagFilterRule,
  runOptions: object(runOptionRules),
};

/** Throws `invalid_identity` for a field that is wrong or unknown: a misspelt `tags` must not open every run. */
export function checkIdentity(what: string, identity: Identity): void {
  try {
    checkOptions(what, identity, identityRules);
  } catch (error) {
    throw RunError.is(error) ? new RunError("invalid_identity", error.reason) : error;
  }
}

/** Whether the identity sees only the runs that have its tags. */
export const isConfined = ({ tags = {} }: Identity): boolean => Object.keys(tags).length > 0;

/** Throws `forbidden` unless the identity has the permission. */
export function requirePermission({ who, can }: Identity, permission: Permission): void {
  if (can.includes(permission)) return;
  const has = can.length === 0 ? "none" : can.join(", ");
  throw new RunError("forbidden", `this needs the permission "${permission}", and ${JSON.stringify(who)} has: ${has}`);
}
