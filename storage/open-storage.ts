import { randomUUID } from "node:crypto";
import { join, resolve } from "node:path";
import { RunError } from "../contracts/errors.js";
import { isRecord } from "../contracts/json.js";
import { isEncryptionRequired, type Keys, keysFromEnvironment, notEncrypted } from "./encryption/keys.js";
import { isSealed, seal, unseal } from "./encryption/seal.js";
import { folderStorage } from "./folder-storage.js";
import { brieflyRetryingStorage } from "./retrying-storage.js";
import { s3Storage } from "./s3/s3-storage.js";
import type { S3Config } from "./s3/settings.js";
import { SCRATCH_AREA, type Storage } from "./storage.js";
import { sweepSafeStorage } from "./sweeps.js";
import { Volume } from "./volume.js";

/** A folder, a bucket, or a store of your own. Default: `PERDURE_STORAGE`, then `storage/` under `PERDURE_HOME`. */
export type StorageConfig = { dir: string } | { s3: S3Config } | Storage;

/** `volume` is there if the store is a folder. */
export type OpenedStorage = Storage & { volume?: Volume };

type Has = (key: string) => Promise<boolean>;

function configFromEnvironment(): StorageConfig | undefined {
  const setting = process.env.PERDURE_STORAGE;
  if (!setting) return undefined;
  const [, scheme, bucket = "", prefix] = /^(\w+):\/\/([^/]*)(.*)$/s.exec(setting) ?? [];
  if (scheme === undefined) return { dir: setting };
  if (scheme === "s3") return { s3: { bucket, prefix } };
  throw new RunError(
    "storage_invalid",
    `PERDURE_STORAGE starts with ${scheme}://. Give a folder, or s3://bucket/prefix.`,
  );
}

function backendFor(config: StorageConfig, home: string): { backend: Storage; has?: Has; volume?: Volume } {
  const fields: Record<string, unknown> = isRecord(config) ? config : {};
  if (["get", "put", "list", "delete"].every((method) => typeof fields[method] === "function"))
    return { backend: config as Storage };
  if (Object.keys(fields).length === 1) {
    if (typeof fields.dir === "string" && fields.dir !== "") {
      const volume = new Volume(resolve(fields.dir), resolve(home));
      const backend = folderStorage(volume);
      return { backend, has: backend.has, volume };
    }
    if ("s3" in config && isRecord(fields.s3)) return { backend: s3Storage(config.s3) };
  }
  throw new RunError(
    "storage_invalid",
    "`storage` must be { dir }, { s3: { bucket } }, or an object with get, put, list and delete.",
  );
}

/** Reads encrypted objects, and plain ones unless they are refused. It is needed even with no keys, to say which key an object lacks. */
function encryptedStorage(storage: Storage, keys: Keys): Storage {
  const [writer] = keys;
  const isRequired = isEncryptionRequired(keys);
  return {
    async get(key) {
      const bytes = await storage.get(key);
      if (bytes === undefined) return undefined;
      if (isSealed(bytes)) return unseal(keys, key, bytes);
      if (isRequired) throw notEncrypted(key);
      return bytes;
    },
    put: (key, bytes) => storage.put(key, writer === undefined ? bytes : seal(writer, key, bytes)),
    list: (prefix) => storage.list(prefix),
    delete: (key) => storage.delete(key),
  };
}

async function isListed(storage: Storage, key: string): Promise<boolean> {
  for await (const object of storage.list(key)) if (object.key === key) return true;
  return false;
}

/** Checks the settings, and touches nothing until the storage is used. */
export function openStorage({ home, storage }: { home: string; storage?: StorageConfig }): OpenedStorage {
  const config = storage ?? configFromEnvironment() ?? { dir: join(home, "storage") };
  const { backend, has = (key) => isListed(backend, key), volume } = backendFor(config, home);
  return { ...sweepSafeStorage(encryptedStorage(backend, keysFromEnvironment()), has), volume };
}

/** Writes, reads and deletes one object, so that a wrong bucket, key or folder stops a worker as it starts. */
export async function probeStorage(storage: Storage): Promise<void> {
  const key = `${SCRATCH_AREA}/${randomUUID()}`;
  // Reading comes first: some stores would create a misspelled bucket for a write.
  await brieflyRetryingStorage(storage).get(key);
  await brieflyRetryingStorage(storage).put(key, Buffer.from(key));
  const read = await brieflyRetryingStorage(storage).get(key);
  await brieflyRetryingStorage(storage).delete(key);
  if (read === undefined || !Buffer.from(key).equals(read)) {
    throw new RunError("storage_invalid", "storage did not give back what was just put in it.");
  }
}
