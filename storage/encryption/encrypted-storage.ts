import type { Storage } from "../storage.js";
import type { Keys } from "./keys.js";
import { isSealed, seal, unseal } from "./seal.js";

/** Reads both plain and encrypted objects. It is needed even with no keys, to say which key an object lacks. */
export function encryptedStorage(storage: Storage, keys: Keys): Storage {
  const [writer] = keys;
  return {
    async get(key) {
      const bytes = await storage.get(key);
      return bytes !== undefined && isSealed(bytes) ? unseal(keys, key, bytes) : bytes;
    },
    put: (key, bytes) => storage.put(key, writer === undefined ? bytes : seal(writer, key, bytes)),
    list: (prefix) => storage.list(prefix),
    delete: (key) => storage.delete(key),
  };
}
