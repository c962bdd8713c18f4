import { readdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findConfigFile } from "../worker/config.js";
import { findFiles } from "../worker/project/find-files.js";

const POLL_MS = 300;

/** Each file's inode, size and time of modification, by its path. */
export type Snapshot = Map<string, string>;

function stamp(file: string): string {
  try {
    const stats = statSync(file);
    return stats.isFile() ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : "";
  } catch {
    return "";
  }
}

/** A path may be missing for a moment, as an editor saves it. */
function orNone(list: () => string[]): string[] {
  try {
    return list();
  } catch {
    return [];
  }
}

/** The files that `paths` name at this moment, the config, and some others. */
export function snapshot(paths: readonly string[], others: readonly string[]): Snapshot {
  const config = orNone(() => [findConfigFile() ?? []].flat());
  const files = [...paths.flatMap((path) => orNone(() => findFiles([path]))), ...config, ...others];
  return new Map(files.map((file) => [file, stamp(file)]));
}

/**
 * Returns the files to watch after a failed load, which does not report what it read. The fix is likely to be in a file
 * that the error names, or in the same folder as such a file or a known one.
 */
export function filesToWatchAfterError(message: string, known: Iterable<string>): string[] {
  const named = (message.match(/[^\s:'"`()]+\.\w+/g) ?? []).map((word) => resolve(word)).filter(stamp);
  const folders = new Set([...known, ...named].map((file) => dirname(file)));
  const beside = [...folders].flatMap((folder) => orNone(() => readdirSync(folder).map((name) => join(folder, name))));
  return beside.filter((file) => /\.([cm]?[jt]sx?|json|md)$/.test(file));
}

/**
 * Resolves with a file that differs from `before`, or with nothing once `signal` aborts. It polls, because that works
 * alike for editors that replace a file, for folders mounted into a container, and on every system.
 */
export async function nextChange(
  before: Snapshot,
  takeSnapshot: () => Snapshot,
  signal: AbortSignal,
): Promise<string | undefined> {
  while (await sleep(POLL_MS, true, { signal }).catch(() => false)) {
    const now = takeSnapshot();
    const changed = [...now.keys(), ...before.keys()].find(
      (file) => (now.get(file) ?? "") !== (before.get(file) ?? ""),
    );
    if (changed !== undefined) return changed;
  }
  return undefined;
}
