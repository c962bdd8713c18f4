import type { Storage } from "../storage/storage.js";

/** What `perdure.config.ts` exports by default. */
export interface Config {
  storage?: Storage;
}
