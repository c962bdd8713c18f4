// A client that waits for a run's result reads the event that ends each of its histories. Temporal's SDKs fetch all the
// stored payloads of an event that they read, and a plain client, which has no storage, fails there. So the large
// arguments with which a root continues as new are stored under a reference that only Perdure's codec follows.
import type { Payload } from "@temporalio/common";
import { getPayload, putPayload } from "./payload-driver.js";
import { brieflyRetryingStorage } from "./retrying-storage.js";
import type { Storage } from "./storage.js";

const ENCODING = Buffer.from("json/perdure-stored");
const CHECKPOINT_START = Buffer.from('{"$perdure":"checkpoint"');

/** Whether these are the arguments with which a root continues as new: see `contracts/checkpoint.ts`. */
export const holdCheckpoint = ([, , third]: readonly Payload[]): boolean =>
  third?.data != null && CHECKPOINT_START.equals(third.data.subarray(0, CHECKPOINT_START.length));

export async function storeBehindReference(storage: Storage, payload: Payload): Promise<Payload> {
  const sha256 = await putPayload(brieflyRetryingStorage(storage), payload);
  return { metadata: { encoding: ENCODING }, data: Buffer.from(JSON.stringify(sha256)) };
}

export const isReference = ({ metadata }: Payload): boolean =>
  metadata?.encoding !== undefined && ENCODING.equals(metadata.encoding);

export async function followReference(storage: Storage, { data }: Payload): Promise<Payload> {
  const sha256 = Buffer.from(data ?? [])
    .toString()
    .slice(1, -1);
  return getPayload(brieflyRetryingStorage(storage), sha256);
}
