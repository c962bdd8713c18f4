// For commands, which may not import storage/. client/index.ts would also load Temporal's client, which is slow.
export { type ProjectSettings, readConnectConfig, readSettings } from "../storage/server-settings.js";
