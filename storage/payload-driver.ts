import { type Payload, type StorageDriver, StorageDriverClaim } from "@temporalio/common";
import { getContent, putContent } from "./content.js";
import { payloadFromBytes, payloadToBytes } from "./payload-bytes.js";
import { brieflyRetryingStorage } from "./retrying-storage.js";
import type { Storage } from "./storage.js";

export const PAYLOADS_AREA = "payloads";

/** Stores a payload, and returns its hash. */
export const putPayload = (storage: Storage, payload: Payload): Promise<string> =>
  putContent(storage, PAYLOADS_AREA, payloadToBytes(payload));

export const getPayload = async (storage: Storage, sha256: string): Promise<Payload> =>
  payloadFromBytes(await getContent(storage, PAYLOADS_AREA, sha256));

export interface PayloadDriver extends StorageDriver {
  /** Stores a payload ahead of Temporal's call to `store`, which then cannot fail. */
  storeEarly(payload: Payload, through: Storage): Promise<void>;
}

/**
 * The driver for Temporal's external storage, which keeps a large payload under its hash. It retries only briefly in an
 * outage: Temporal retries a workflow task anyway, a client's caller wants the error, and an activity that waited for
 * its input would start after its own timeout.
 */
export function payloadDriver(storage: Storage): PayloadDriver {
  const storedEarly = new WeakMap<Payload, string>();

  async function store(payload: Payload): Promise<StorageDriverClaim> {
    const sha256 = storedEarly.get(payload) ?? (await putPayload(brieflyRetryingStorage(storage), payload));
    return new StorageDriverClaim({ sha256 });
  }

  async function retrieve({ claimData }: StorageDriverClaim): Promise<Payload> {
    return getPayload(brieflyRetryingStorage(storage), claimData.sha256 ?? "");
  }

  return {
    name: "perdure",
    type: "perdure.content.v1",
    store: ({ limiter }, payloads) => Promise.all(payloads.map((each) => limiter.permit(each, () => store(each)))),
    retrieve: ({ limiter }, claims) => Promise.all(claims.map((each) => limiter.permit(each, () => retrieve(each)))),
    storeEarly: async (payload, through) => void storedEarly.set(payload, await putPayload(through, payload)),
  };
}
