import type { Storage } from "./storage.js";

/** Storage for a run that does not outlive its process. */
export function memoryStorage(): Storage {
  const objects = new Map<string, { bytes: Uint8Array; modifiedAt: Date }>();
  return {
    get: async (key) => objects.get(key)?.bytes,
    put: async (key, bytes) => void objects.set(key, { bytes, modifiedAt: new Date() }),
    delete: async (key) => void objects.delete(key),
    async *list(prefix) {
      for (const [key, { bytes, modifiedAt }] of objects) {
        if (key.startsWith(prefix)) yield { key, bytes: bytes.length, modifiedAt };
      }
    },
  };
}
