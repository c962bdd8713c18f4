// Commands may not import storage/, and client/index.ts would load Temporal's client, which takes long.
export { type ProjectSettings, readConnectConfig, readSettings } from "../storage/server-settings.js";
