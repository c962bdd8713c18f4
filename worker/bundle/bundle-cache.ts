import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "../../storage/content.js";
import { perdureVersion } from "../version.js";
import type { Compiled } from "./compile.js";

const KEPT_BUNDLES = 40;

interface CacheEntry {
  /** Every file in the bundle, with its stamp at the time. */
  files: [file: string, stamp: string][];
  code: string;
}

function stamp(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  // Not the time of modification, which an installer may set to anything.
  return `${stats?.size}:${stats?.ctimeMs}`;
}

async function read(folder: string, key: string): Promise<string | undefined> {
  try {
    const { files, code }: CacheEntry = JSON.parse(await readFile(join(folder, `${key}.json`), "utf8"));
    return files.every(([file, then]) => stamp(file) === then) ? code : undefined;
  } catch {
    return undefined;
  }
}

/** A folder that cannot be written costs time at the next start, and nothing else. */
async function write(folder: string, key: string, code: string, files: string[]): Promise<void> {
  const entry: CacheEntry = { files: files.map((file) => [file, stamp(file)]), code };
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

/** What `build` gave for the same inputs, unless a file in it has changed since. */
export async function cached(folder: string, inputs: unknown, build: () => Promise<Compiled>): Promise<string> {
  const key = sha256(JSON.stringify([perdureVersion, inputs]));
  const known = await read(folder, key);
  if (known !== undefined) return known;
  const { code, moduleFiles } = await build();
  await write(folder, key, code, [...moduleFiles.values()]);
  return code;
}
