import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { asyncLocalStorage, type Context } from "@temporalio/activity";
import { type DataConverter, ExternalStorage, type Payload, type PayloadCodec } from "@temporalio/common";
import { messageOf, RunError } from "../contracts/errors.js";
import { limits } from "../contracts/limits.js";
import { followReference, holdCheckpoint, isReference, storeBehindReference } from "./checkpoint-payloads.js";
import { encryptionCodec } from "./encryption/encryption-codec.js";
import { isEncryptionRequired, keysFromEnvironment } from "./encryption/keys.js";
import { type PayloadDriver, payloadDriver } from "./payload-driver.js";
import { Placement } from "./placement.js";
import { retryingStorage } from "./retrying-storage.js";
import type { Storage } from "./storage.js";

/** Avoids `new URL(…, import.meta.url)`, which a web framework that bundles the client would rewrite. */
const messageHidingConverter = (): string =>
  join(dirname(fileURLToPath(import.meta.url)), "encryption", "failure-converter.cjs");

/**
 * Stores an activity's large result from within the codec. Temporal would store it after the activity has ended, when
 * an outage would lose it and no heartbeat could prevent the timeout. A codec runs earlier, and can wait.
 */
async function storeResult(
  payloads: Payload[],
  driver: PayloadDriver,
  storage: Storage,
  activity: Context,
): Promise<void> {
  const heartbeats = activity.info.isLocal ? undefined : setInterval(activity.heartbeat, 1_000);
  const onWait = (error: unknown): void => activity.log.warn(`Waiting for storage: ${messageOf(error)}`);
  try {
    for (const each of payloads)
      await driver.storeEarly(each, retryingStorage(storage, activity.cancellationSignal, onWait));
  } catch {
    // The attempt was cancelled. Temporal then calls the driver itself, and reports the failure if there still is one.
  } finally {
    clearInterval(heartbeats);
  }
}

/**
 * The user's converter, with encryption after their codecs, and large payloads in `storage`.
 * A workflow bundle must be built with its `failureConverterPath` and `payloadConverterPath`.
 */
export function dataConverterFor(storage: Storage, user: DataConverter = {}): DataConverter {
  if (user.externalStorage !== undefined) {
    throw new RunError(
      "storage_invalid",
      "Perdure sets `dataConverter.externalStorage` itself. Choose the store with `storage` instead.",
    );
  }
  const keys = keysFromEnvironment();
  const codecs = [...(user.payloadCodecs ?? []), encryptionCodec(keys, isEncryptionRequired(keys))];
  const driver = payloadDriver(storage);
  const placement = new Placement();

  const codec: PayloadCodec = {
    async encode(plain, context) {
      let payloads = plain;
      for (const each of codecs) payloads = await each.encode(payloads, context);
      if (holdCheckpoint(plain)) {
        return Promise.all(
          payloads.map((each) => (placement.belongsInStorage(each) ? storeBehindReference(storage, each) : each)),
        );
      }
      const activity = asyncLocalStorage.getStore();
      placement.noteEncoding(plain, payloads, activity?.info.isLocal === true);
      const large = payloads.filter((each) => placement.belongsInStorage(each));
      if (activity !== undefined && large.length > 0) await storeResult(large, driver, storage, activity);
      return payloads;
    },
    async decode(encoded, context) {
      let payloads = await Promise.all(
        encoded.map((each) => (isReference(each) ? followReference(storage, each) : each)),
      );
      for (const each of codecs.toReversed()) payloads = await each.decode(payloads, context);
      return payloads;
    },
  };

  return {
    ...user,
    failureConverterPath: user.failureConverterPath ?? (keys.length > 0 ? messageHidingConverter() : undefined),
    payloadCodecs: [codec],
    externalStorage: new ExternalStorage({
      drivers: [driver],
      driverSelector: (_, payload) => (placement.belongsInStorage(payload) ? driver : null),
      payloadSizeThreshold: limits.inlineLocalBytes,
    }),
  };
}
