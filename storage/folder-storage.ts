import { randomUUID } from "node:crypto";
import type { Stats } from "node:fs";
import { mkdir, open, opendir, readFile, rename, rm, stat, unlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { checkKey, SCRATCH_AREA, type Storage, type StoredObject } from "./storage.js";
import { TENANTS_AREA } from "./tenants.js";
import { ifPresent, type Volume } from "./volume.js";

async function writeDurably(path: string, bytes: Uint8Array): Promise<void> {
  const file = await open(path, "wx");
  try {
    await file.writeFile(bytes);
    await file.datasync();
  } finally {
    await file.close();
  }
}

/** A rename survives a power cut only once its folder is synced. Windows cannot open a folder, and has no need to. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}

async function makeFolder(path: string): Promise<void> {
  const first = await mkdir(path, { recursive: true });
  if (first === undefined) return;
  for (let made = path; made.length >= first.length; made = dirname(made)) await syncFolder(dirname(made));
}

/** Makes the folders that lead to a key, but never `base` itself. */
async function makeFoldersOf(base: string, key: string): Promise<void> {
  let parent = base;
  for (const name of key.split("/").slice(0, -1)) {
    try {
      await mkdir(`${parent}/${name}`);
      await syncFolder(parent);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    parent += `/${name}`;
  }
}

/** The folders are nearly always there, so they are made only once `write` has missed them. */
async function inFoldersOf(base: string, key: string, write: () => Promise<void>): Promise<void> {
  if (await ifPresent(write().then(() => true))) return;
  await makeFoldersOf(base, key);
  await write();
}

/** A file for each key, in the volume's folder, which the first `put` creates. Every call throws while it is away. */
export function folderStorage(volume: Volume): Storage & { has(key: string): Promise<boolean> } {
  const { root } = volume;
  const pathOf = (key: string): string => join(root, checkKey(key));

  /** A file is absent only if it is still not found once the volume is known to be there. */
  async function find<T>(attempt: () => Promise<T>): Promise<T | undefined> {
    await volume.check();
    const found = await ifPresent(attempt());
    return found ?? ((await volume.check()) ? ifPresent(attempt()) : undefined);
  }

  async function* walk(folder: string, prefix: string): AsyncIterable<StoredObject> {
    for await (const entry of (await find(() => opendir(join(root, folder)))) ?? []) {
      const key = folder + entry.name;
      if (!key.startsWith(prefix)) continue;
      const look = (): Promise<Stats> => stat(join(root, key));
      const stats = await look().catch(() => find(look));
      if (stats?.isDirectory()) yield* walk(`${key}/`, prefix);
      else if (stats !== undefined) yield { key, bytes: stats.size, modifiedAt: stats.mtime };
    }
  }

  async function baseForWriting(): Promise<string> {
    // The system follows this path through `tenants`, so a write fails even if the volume goes just after the check.
    if (await volume.check()) return `${root}/${TENANTS_AREA}/..`;
    await makeFolder(root);
    return root;
  }

  return {
    get: (key) => find(() => readFile(pathOf(key))),
    has: async (key) => (await find(() => stat(pathOf(key)))) !== undefined,
    async put(key, bytes) {
      checkKey(key);
      const base = await baseForWriting();
      const scratchKey = `${SCRATCH_AREA}/${randomUUID()}`;
      const [scratch, path] = [`${base}/${scratchKey}`, `${base}/${key}`];
      try {
        await inFoldersOf(base, scratchKey, () => writeDurably(scratch, bytes));
        await inFoldersOf(base, key, () => rename(scratch, path));
      } catch (error) {
        await rm(scratch, { force: true });
        throw error;
      }
      await syncFolder(dirname(path));
    },
    list: (prefix) => walk(prefix.slice(0, prefix.lastIndexOf("/") + 1), prefix),
    delete: async (key) => void (await find(() => unlink(pathOf(key)).then(() => true))),
  };
}
