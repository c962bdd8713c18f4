import type { FollowedJournal } from "../contracts/follow.js";
import type { Journal } from "../contracts/journal.js";
import { canonicalJson, type Json } from "../contracts/json.js";
import { getContent, putContent, sha256 } from "./content.js";
import type { Storage } from "./storage.js";

export const JOURNALS_AREA = "journals";

/** The hash is truncated, so that garbage collection does not take it for the name of a stored object. */
export function hashInputs(inputs: Json): string {
  return sha256(canonicalJson(inputs)).slice(0, 32);
}

export function putJournal(storage: Storage, journal: Journal | FollowedJournal): Promise<string> {
  return putContent(storage, JOURNALS_AREA, Buffer.from(JSON.stringify(journal)));
}

export async function getJournal<Stored = Journal>(storage: Storage, hash: string): Promise<Stored> {
  return JSON.parse((await getContent(storage, JOURNALS_AREA, hash)).toString());
}
