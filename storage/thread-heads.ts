// A thread's head is kept as `threads/<hash of its name>/<version>`, and the highest version counts. A writer removes the
// lower ones. Beside them is a marker, which stays: a listing that is made during a write may miss both the old version
// and the new, and the marker tells that from a thread that does not exist.
import { EMPTY_HEAD, type Head, type HeadVersion } from "../contracts/agents/thread.js";
import { RunError } from "../contracts/errors.js";
import { sha256 } from "./content.js";
import type { Storage } from "./storage.js";

export const THREADS_AREA = "threads";

const MARKER = "thread";

/** A marker with no version after this many listings has been left by a `gc` that was stopped, or by damage. */
const MOST_LISTINGS = 20;

/** JSON keeps apart names that differ only in half of an emoji, which UTF-8 would not. */
export const threadFolder = (name: string): string => `${THREADS_AREA}/${sha256(JSON.stringify(name))}/`;

const versionName = ({ epoch, serial }: HeadVersion): string =>
  `${String(epoch).padStart(16, "0")}-${String(serial).padStart(8, "0")}`;

/** Returns the names of a thread's versions, the highest last. */
async function listVersions(storage: Storage, folder: string): Promise<{ versions: string[]; isMarked: boolean }> {
  const names: string[] = [];
  for await (const { key } of storage.list(folder)) names.push(key.slice(folder.length));
  return { versions: names.filter((name) => /^\d+-\d+$/.test(name)).sort(), isMarked: names.includes(MARKER) };
}

function parseHead(key: string, bytes: Uint8Array): Head {
  try {
    const { conversation, turns } = JSON.parse(new TextDecoder().decode(bytes));
    return { conversation: { state: conversation.state, unsent: conversation.unsent }, turns: [...turns] };
  } catch {
    throw new RunError("storage_damaged", `${key} is not the head of a thread. Restore it from a backup.`);
  }
}

export async function getHead(storage: Storage, folder: string): Promise<{ head: Head; epoch: number }> {
  for (let listings = 0; listings < MOST_LISTINGS; listings++) {
    const { versions, isMarked } = await listVersions(storage, folder);
    const latest = versions.at(-1);
    if (latest === undefined && !isMarked) return { head: EMPTY_HEAD, epoch: 0 };
    const bytes = latest === undefined ? undefined : await storage.get(folder + latest);
    if (bytes !== undefined)
      return { head: parseHead(folder + latest, bytes), epoch: Number.parseInt(`${latest}`, 10) };
  }
  throw new RunError("storage_missing", `${folder} has no head. Restore it from a backup, or remove the folder.`);
}

/** Returns false if a head of a later epoch is there, in which case this one has no effect. */
export async function putHead(storage: Storage, folder: string, version: HeadVersion, head: Head): Promise<boolean> {
  await storage.put(folder + versionName(version), Buffer.from(JSON.stringify({ v: 1, ...head })));
  const { versions, isMarked } = await listVersions(storage, folder);
  if (!isMarked) await storage.put(folder + MARKER, Buffer.from(JSON.stringify({ v: 1 })));
  await Promise.all(versions.slice(0, -1).map((older) => storage.delete(folder + older)));
  return Number.parseInt(versions.at(-1) ?? "0", 10) <= version.epoch;
}
