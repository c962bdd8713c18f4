import { patched, workflowInfo } from "@temporalio/workflow";
import { ENVIRONMENT_GLOBAL, type Environment } from "../../contracts/environment.js";

/**
 * The environment of a root, which its children inherit. The versions only appear in envelopes, but whether to upsert
 * search attributes must be the same on replay. So their absence, the rare case, leaves a marker in history.
 */
export function readEnvironment(): Environment {
  const given = (globalThis as { [ENVIRONMENT_GLOBAL]?: Environment })[ENVIRONMENT_GLOBAL];
  const { searchAttributes = false, perdureVersion = "", bundleVersion } = given ?? {};
  const absent = (workflowInfo().unsafe.isReplaying || !searchAttributes) && patched("perdure-no-search-attributes");
  return { searchAttributes: !absent, perdureVersion, bundleVersion };
}
