import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, vi } from "vitest";

const root = mkdtempSync(join(tmpdir(), "perdure-storage-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));
afterEach(() => void vi.unstubAllEnvs());

/** An empty folder, which is removed when the test file ends. */
export const scratch = () => mkdtempSync(join(root, "t-"));

export const newKey = (name: string) => `${name}:${randomBytes(32).toString("base64")}`;

export async function keysIn(storage, prefix = ""): Promise<string[]> {
  const keys = [];
  for await (const { key } of storage.list(prefix)) keys.push(key);
  return keys.sort();
}
