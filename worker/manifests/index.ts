export { filesDriver } from "./files-driver.js";
export { type LinkedManifests, linkManifests, type ManifestSchedule } from "./link-manifests.js";
export { ManifestError } from "./problems.js";
export { type ManifestSource, readManifests } from "./read-manifests.js";
