import { join, resolve } from "node:path";
import { RunError } from "../contracts/errors.js";
import { isRecord } from "../contracts/json.js";
import { encryptedStorage } from "./encryption/encrypted-storage.js";
import { keysFromEnvironment } from "./encryption/keys.js";
import { folderStorage } from "./folder-storage.js";
import { s3Storage } from "./s3/s3-storage.js";
import type { S3Config } from "./s3/settings.js";
import type { Storage } from "./storage.js";

/** A folder, a bucket, or a store of your own. Default: `PERDURE_STORAGE`, then `storage/` under `PERDURE_HOME`. */
export type StorageConfig = { dir: string } | { s3: S3Config } | Storage;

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

function backendFor(config: StorageConfig): Storage {
  const fields: Record<string, unknown> = isRecord(config) ? config : {};
  if (["get", "put", "list", "delete"].every((method) => typeof fields[method] === "function"))
    return config as Storage;
  if (Object.keys(fields).length === 1) {
    if (typeof fields.dir === "string" && fields.dir !== "") return folderStorage(resolve(fields.dir));
    if ("s3" in config && isRecord(fields.s3)) return s3Storage(config.s3);
  }
  throw new RunError(
    "storage_invalid",
    "`storage` must be { dir }, { s3: { bucket } }, or an object with get, put, list and delete.",
  );
}

/** Checks the settings, and touches nothing until the storage is used. */
export function openStorage({ home, storage }: { home: string; storage?: StorageConfig }): Storage {
  const backend = backendFor(storage ?? configFromEnvironment() ?? { dir: join(home, "storage") });
  return encryptedStorage(backend, keysFromEnvironment());
}
