import { RunError } from "../contracts/errors.js";
import { checkOptions, listOf, name, object, oneOf, type Rules, required, rule } from "../contracts/rules.js";
import { type RunOptions, runOptionRules } from "../contracts/run-options.js";
import { type Tags, tagFilterRule } from "../contracts/tags.js";

const PERMISSIONS = ["read", "start", "approve", "resume", "operate", "decode"] as const;

export type Permission = (typeof PERMISSIONS)[number];

/** Who is calling, and what they may do. */
export interface Identity {
  /** The `who` of this caller's decisions. */
  who: string;
  /** A decision's `role` is the one of these that the gate lists. */
  roles?: readonly string[];
  can: readonly Permission[];
  /** Confines the caller to the runs that have exactly these values. The runs that they start get these tags. */
  tags?: Tags;
  /** The options of the runs that this caller starts, such as a cap. */
  runOptions?: Omit<RunOptions, "retryOf">;
}

type Anonymous = null | undefined | false | "";

/** Says who has sent a request, or returns nothing if that is not known. It must leave the body unread. */
export type Authenticate = (request: Request) => Identity | Anonymous | Promise<Identity | Anonymous>;

const identityRules: Rules = {
  // A gate that lists "role:finance" would take a person of that name for the role.
  who: required(rule('a name that does not begin with "role:"', (who) => name.holds(who) && !/^role:/.test(`${who}`))),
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
