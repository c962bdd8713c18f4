import { randomUUID } from "node:crypto";
import { RunError } from "../contracts/errors.js";
import { brieflyRetryingStorage } from "./retrying-storage.js";
import { SCRATCH_AREA, type Storage } from "./storage.js";

/** Throws at a worker's start what would otherwise hold up its first large value: a wrong bucket, key or folder. */
export async function probeStorage(storage: Storage): Promise<void> {
  const key = `${SCRATCH_AREA}/${randomUUID()}`;
  // Reading comes first: some stores would create a misspelled bucket for a write.
  await brieflyRetryingStorage(storage).get(key);
  await brieflyRetryingStorage(storage).put(key, Buffer.from(key));
  const read = await brieflyRetryingStorage(storage).get(key);
  await brieflyRetryingStorage(storage).delete(key);
  if (read === undefined || !Buffer.from(key).equals(read)) {
    throw new RunError("storage_invalid", "storage did not give back what was just put in it.");
  }
}
