import type { RetryOptions } from "../client/retry/retry.js";
import { RunError } from "../contracts/errors.js";
import type { Identity } from "./identity.js";
import { scopedName } from "./scope.js";

/** Returns the options of a retry that this caller asks for. They may not give it a higher cap than their own runs have. */
export function retryOptionsFor(identity: Identity, asked: RetryOptions): RetryOptions {
  const cap = identity.runOptions?.maxTotalCostUsd;
  if (cap !== undefined && (asked.maxTotalCostUsd ?? 0) > cap)
    throw new RunError("forbidden", `"maxTotalCostUsd" may be at most ${cap}, which is the cap of your runs`);
  return { ...asked, id: asked.id && scopedName(identity, asked.id) };
}
