// The half of manifests that runs in Node. `compile/index.ts` explains both halves.

export { filesDriver } from "./files-driver.js";
export { linkManifests, type ManifestSchedule } from "./link-manifests.js";
export { readManifests } from "./read-manifests.js";
