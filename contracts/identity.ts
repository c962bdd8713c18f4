import type { RunOptions } from "./run-options.js";
import type { Tags } from "./tags.js";

export const PERMISSIONS = ["read", "start", "approve", "resume", "operate", "decode"] as const;

export type Permission = (typeof PERMISSIONS)[number];

/** Who is calling over HTTP, and what they may do. */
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

/** How `perdure serve` knows its callers, and what they may start. */
export interface ServeConfig {
  /** Bearer tokens, each with its identity. Only `perdure serve` needs them to be set. */
  tokens?: readonly (Identity & { token: string | undefined })[];
  /** Is asked about a request that has none of the `tokens`. */
  authenticate?: Authenticate;
  /** The workflows that callers may start. Default: none. */
  workflows?: readonly string[];
  basePath?: string;
  maxBodyBytes?: number;
  /** Where people reach Temporal's Web UI. Default: the embedded server's. */
  webUiUrl?: string;
}
