/** What a worker knows that workflow code cannot. */
export interface Environment {
  /** The namespace has `PerdureStatus` and `PerdureRoot`. Upserting one that it lacks would wedge the run. */
  searchAttributes: boolean;
  /** The same for `PerdureTags`. It is read when a root has tags to write, and no child inherits it. */
  tagsAttribute?: boolean;
  perdureVersion: string;
  bundleVersion?: string;
  /** The worker's setting. It is read as each activity is scheduled, and no child inherits it. */
  heartbeatIntervalMs?: number;
}

/** The global in which a worker leaves its {@link Environment} for the bundles that it serves, old ones too. */
export const ENVIRONMENT_GLOBAL = "__PERDURE_ENVIRONMENT__";
