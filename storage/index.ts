export { dataConverterFor } from "./data-converter.js";
export { type OpenedStorage, openStorage, probeStorage, type StorageConfig } from "./open-storage.js";
export { type Storage, storageErrorIn } from "./storage.js";
