// A thread's head is a versioned record, in `threads/<hash of its name>/`.
import { EMPTY_HEAD, type Head, type HeadVersion } from "../contracts/agents/thread.js";
import { sha256 } from "./content.js";
import type { Storage } from "./storage.js";
import { VersionedRecords } from "./versions.js";

export const THREADS_AREA = "threads";

const heads = new VersionedRecords<Head>({
  what: "the head of a thread",
  marker: "thread",
  parse: ({ conversation: { state, unsent }, turns }) => ({ conversation: { state, unsent }, turns: [...turns] }),
});

/** JSON keeps apart names that differ only in half of an emoji, which UTF-8 would not. */
export const threadFolder = (name: string): string => `${THREADS_AREA}/${sha256(JSON.stringify(name))}/`;

export async function getHead(storage: Storage, folder: string): Promise<{ head: Head; epoch: number }> {
  const { record = EMPTY_HEAD, epoch = 0 } = (await heads.get(storage, folder)) ?? {};
  return { head: record, epoch };
}

/** Returns false if a head of a later epoch is there, in which case this one has no effect. */
export const putHead = (storage: Storage, folder: string, version: HeadVersion, head: Head): Promise<boolean> =>
  heads.put(storage, folder, version, head);
