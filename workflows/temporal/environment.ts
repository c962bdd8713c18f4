import { patched, workflowInfo } from "@temporalio/workflow";
import { ENVIRONMENT_GLOBAL, type Environment } from "../../contracts/environment.js";

/**
 * Returns a root's environment, which its children inherit. Whether the run upserts search attributes must be the same
 * on replay, even on a worker that knows better. So when they are missing, which is rare, a patch marker records that.
 */
export function readEnvironment(): Environment {
  const given = (globalThis as { [ENVIRONMENT_GLOBAL]?: Environment })[ENVIRONMENT_GLOBAL];
  const { searchAttributes = false, perdureVersion = "", bundleVersion } = given ?? {};
  const absent = (workflowInfo().unsafe.isReplaying || !searchAttributes) && patched("perdure-no-search-attributes");
  return { searchAttributes: !absent, perdureVersion, bundleVersion };
}
