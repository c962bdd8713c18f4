import { ENVIRONMENT_GLOBAL, type Environment } from "../../contracts/environment.js";

/** What this worker has left for its bundles. Another may leave something else, so replay must not depend on it. */
export const givenEnvironment = (): Environment | undefined =>
  (globalThis as { [ENVIRONMENT_GLOBAL]?: Environment })[ENVIRONMENT_GLOBAL];
