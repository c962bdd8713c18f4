import { createHash } from "node:crypto";
import { RunError } from "../contracts/errors.js";
import type { Storage } from "./storage.js";

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** Stores bytes under `<area>/<their SHA-256>`, and returns that hash. */
export async function putContent(storage: Storage, area: string, bytes: Uint8Array): Promise<string> {
  const hash = sha256(bytes);
  await storage.put(`${area}/${hash}`, bytes);
  return hash;
}

/** Returns exactly the bytes that were stored, or throws `storage_missing` or `storage_damaged`. */
export async function getContent(storage: Storage, area: string, hash: string): Promise<Buffer> {
  const key = `${area}/${hash}`;
  const bytes = /^[0-9a-f]{64}$/.test(hash) ? await storage.get(key) : undefined;
  if (bytes === undefined) {
    throw new RunError(
      "storage_missing",
      `${key} is not in storage. Every worker and client must use the same storage: check PERDURE_HOME, or ` +
        "`storage` in perdure.config.ts.",
    );
  }
  if (sha256(bytes) !== hash) {
    throw new RunError("storage_damaged", `${key} does not match its hash. Restore it from a backup.`);
  }
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}
