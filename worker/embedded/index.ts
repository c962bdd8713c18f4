export { type DevServer, type DevServerOptions, startDevServer } from "./dev-server.js";
export { findTemporal } from "./find-temporal.js";
