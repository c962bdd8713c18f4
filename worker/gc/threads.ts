import { isEmpty } from "../../contracts/agents/thread.js";
import type { Storage, StoredObject } from "../../storage/storage.js";
import { getHead } from "../../storage/thread-heads.js";
import type { GcMarker } from "./marker.js";

/**
 * Keeps all that each thread's head refers to. A head may be replaced at any moment, so it is read as a step would read
 * it, and not by the key under which it was listed. Returns the keys of what is left of threads that were emptied before
 * `cutoff`.
 */
export async function markThreads(
  storage: Storage,
  marker: GcMarker,
  objects: StoredObject[],
  cutoff: number,
): Promise<string[]> {
  const folders = new Map<string, StoredObject[]>();
  for (const object of objects) {
    const folder = object.key.slice(0, object.key.lastIndexOf("/") + 1);
    folders.set(folder, [...(folders.get(folder) ?? []), object]);
  }
  const emptied: string[] = [];
  for (const [folder, listed] of folders) {
    const { head } = await getHead(storage, folder);
    marker.scan(Buffer.from(JSON.stringify(head)));
    const isOld = listed.every(({ modifiedAt }) => modifiedAt.getTime() < cutoff);
    if (isOld && isEmpty(head.conversation) && head.turns.length === 0) emptied.push(...listed.map(({ key }) => key));
  }
  return emptied;
}
