// For commands, which may not import storage/. client/index.ts would also load Temporal's client, which is slow.

export { SERVER_FOLDER } from "../storage/running-server.js";
export { type ProjectSettings, readConnectConfig, readSettings } from "../storage/server-settings.js";
