// Commands may not import storage/, and client/index.ts would load Temporal's client, which takes long.
export { readConnectConfig } from "../storage/server-settings.js";
