export { dataConverterFor } from "./data-converter.js";
export { openStorage, type StorageConfig } from "./open-storage.js";
export { probeStorage } from "./probe-storage.js";
export type { Storage } from "./storage.js";
export { storageErrorIn } from "./storage-error.js";
