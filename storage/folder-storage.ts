import { randomUUID } from "node:crypto";
import { mkdir, open, opendir, readFile, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { checkKey, SCRATCH_AREA, type Storage, type StoredObject } from "./storage.js";

/** Returns `undefined` for a file that is not there. Any other error means that the folder cannot be reached. */
async function ifPresent<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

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

/** A file for each key, under `root`, which the first `put` creates. */
export function folderStorage(root: string): Storage {
  const pathOf = (key: string): string => join(root, checkKey(key));

  async function* walk(folder: string, prefix: string): AsyncIterable<StoredObject> {
    for await (const entry of (await ifPresent(opendir(join(root, folder)))) ?? []) {
      const key = folder + entry.name;
      if (!key.startsWith(prefix)) continue;
      const stats = await ifPresent(stat(join(root, key)));
      if (stats?.isDirectory()) yield* walk(`${key}/`, prefix);
      else if (stats !== undefined) yield { key, bytes: stats.size, modifiedAt: stats.mtime };
    }
  }

  return {
    get: async (key) => ifPresent(readFile(pathOf(key))),
    async put(key, bytes) {
      const path = pathOf(key);
      const scratch = pathOf(`${SCRATCH_AREA}/${randomUUID()}`);
      await Promise.all([makeFolder(dirname(scratch)), makeFolder(dirname(path))]);
      try {
        await writeDurably(scratch, bytes);
        await rename(scratch, path);
      } catch (error) {
        await rm(scratch, { force: true });
        throw error;
      }
      await syncFolder(dirname(path));
    },
    list: (prefix) => walk(prefix.slice(0, prefix.lastIndexOf("/") + 1), prefix),
    delete: async (key) => rm(pathOf(key), { force: true }),
  };
}
