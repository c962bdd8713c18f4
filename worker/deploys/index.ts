// What `perdure versions` needs. None of it loads @temporalio/worker.
export { openStorage } from "../../storage/index.js";
export { BundleStore } from "./bundle-store.js";
export { Deployment } from "./deployment.js";
export { listVersions, useVersion } from "./versions.js";
