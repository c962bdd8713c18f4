// A module of its own, so that a command can read the settings without loading Temporal's client.
export { findServer, readConnectConfig } from "../storage/server-settings.js";
