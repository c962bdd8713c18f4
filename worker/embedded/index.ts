export { type DevServer, type DevServerOptions, startDevServer } from "./dev-server.js";
export { acquireEmbeddedServer, type EmbeddedServer, type EmbeddedServerOptions } from "./embedded-server.js";
export { findTemporal } from "./find-temporal.js";
