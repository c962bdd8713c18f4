// Keeps compiled code on disk, so that a worker starts without running webpack. An entry is found by a hash of its inputs,
// and is used only while none of the files that went into it has changed.
import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "../../storage/content.js";
import { perdureVersion } from "../version.js";
import type { Compiled } from "./compile.js";

const KEPT_BUNDLES = 40;

interface CacheEntry {
  /** Every file in the bundle, with its fingerprint when it was compiled. */
  files: [file: string, fingerprint: string][];
  code: string;
}

function fingerprint(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  // This uses ctime, because an installer may set mtime to anything.
  return `${stats?.size}:${stats?.ctimeMs}`;
}

async function read(folder: string, key: string): Promise<string | undefined> {
  try {
    const { files, code }: CacheEntry = JSON.parse(await readFile(join(folder, `${key}.json`), "utf8"));
    return files.every(([file, recorded]) => fingerprint(file) === recorded) ? code : undefined;
  } catch {
    return undefined;
  }
}

/** Saves an entry and removes the oldest. A failure is ignored, because it only makes the next start slower. */
async function write(folder: string, key: string, code: string, files: string[]): Promise<void> {
  const entry: CacheEntry = { files: files.map((file) => [file, fingerprint(file)]), code };
  try {
    await mkdir(folder, { recursive: true });
    const draft = join(folder, `${randomUUID()}.draft`);
    await writeFile(draft, JSON.stringify(entry));
    await rename(draft, join(folder, `${key}.json`));
    const newestFirst = (await readdir(folder))
      .map((name) => ({ file: join(folder, name), at: statSync(join(folder, name)).mtimeMs }))
      .sort((a, b) => b.at - a.at);
    for (const { file } of newestFirst.slice(KEPT_BUNDLES)) await rm(file, { force: true });
  } catch {}
}

/** Returns the cached code for `inputs`, or calls `build` and caches its code. */
export async function cached(folder: string, inputs: unknown, build: () => Promise<Compiled>): Promise<string> {
  const key = sha256(JSON.stringify([perdureVersion, inputs]));
  const known = await read(folder, key);
  if (known !== undefined) return known;
  const { code, moduleFiles } = await build();
  await write(folder, key, code, [...moduleFiles.values()]);
  return code;
}
