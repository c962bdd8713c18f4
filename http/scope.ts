// Tenants choose names independently of each other, so each name that a caller with `tags` gives is prefixed with a hash
// of those tags. Otherwise one could attach to another's run, read its thread, or be served from its cache.
import { createHash } from "node:crypto";
import type { StartOptions } from "../client/start.js";
import { scopedThread } from "../contracts/agents/thread.js";
import { RunError } from "../contracts/errors.js";
import { canonicalJson, defined } from "../contracts/json.js";
import type { Tags } from "../contracts/tags.js";
import { type Identity, isConfined } from "./identity.js";

function scopeOf(identity: Identity): string | undefined {
  if (!isConfined(identity)) return undefined;
  const hash = createHash("sha256").update(canonicalJson(identity.tags as Tags));
  return hash.digest("hex").slice(0, 20);
}

/** Returns the run id or the cache key that stands for this caller's `name`. */
export function scopedName(identity: Identity, name: string): string {
  const scope = scopeOf(identity);
  return scope === undefined ? name : `${scope}.${name}`;
}

function threadScopeOf(identity: Identity): string | undefined {
  const own = identity.runOptions?.threadScope;
  return own === undefined ? scopeOf(identity) : scopedName(identity, own);
}

/** Returns the name by which `client.threads` finds the thread that this caller's runs know as `name`. */
export const threadNameFor = (identity: Identity, name: string): string => scopedThread(threadScopeOf(identity), name);

/** Returns the options of a run that this caller starts, under the `id` that they have chosen, if any. */
export function startOptionsFor(identity: Identity, id?: string): StartOptions {
  const { runOptions = {} } = identity;
  const tags = { ...runOptions.tags, ...identity.tags };
  return defined({
    ...runOptions,
    id: id && scopedName(identity, id),
    tags: Object.keys(tags).length === 0 ? undefined : tags,
    cacheKey: runOptions.cacheKey && scopedName(identity, runOptions.cacheKey),
    threadScope: threadScopeOf(identity),
  });
}

/** Returns the `tags` for `list` or `pending`: those that the caller asks for, within their own. */
export function tagFilterFor({ tags: own = {} }: Identity, asked: Tags = {}): Tags {
  const foreign = Object.keys(asked).find((name) => Object.hasOwn(own, name) && own[name] !== asked[name]);
  if (foreign === undefined) return { ...asked, ...own };
  const [name, value] = [foreign, own[foreign]].map((text) => JSON.stringify(text));
  throw new RunError("forbidden", `you see only the runs whose tag ${name} is ${value}`);
}
