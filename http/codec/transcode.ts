// What a codec server does to one payload. It is what the client does to its own: codecs first, and then storage.
import { defaultPayloadConverter, ExternalStorageDriverError, type Payload } from "@temporalio/common";
import type { ClientContext } from "../../client/context.js";
import { RunError } from "../../contracts/errors.js";
import { retrievePayload, storePayload } from "../../internals/temporal-external-storage.js";

/** These say that one payload is at fault, and not the server's keys or its way to storage. */
const FAULTS_OF_A_PAYLOAD = ["storage_missing", "storage_damaged", "encryption_key_wrong"];

const causeOf = (error: unknown): unknown => (error instanceof ExternalStorageDriverError ? error.cause : error);

export async function encodePayload({ temporal }: ClientContext, plain: Payload): Promise<Payload> {
  let payloads = [plain];
  for (const codec of temporal.options.loadedDataConverter.payloadCodecs) payloads = await codec.encode(payloads);
  return storePayload(temporal, payloads[0] as Payload).catch((error) => Promise.reject(causeOf(error)));
}

/**
 * A history may hold a damaged signal, which its run has refused. The CLI would show none of that history if the request
 * failed, so such a payload is replaced by a note that says what is wrong with it.
 */
export async function decodePayload({ temporal }: ClientContext, encoded: Payload): Promise<Payload> {
  let payloads = [encoded];
  try {
    payloads = [await retrievePayload(temporal, encoded)];
    for (const codec of temporal.options.loadedDataConverter.payloadCodecs) payloads = await codec.decode(payloads);
  } catch (thrown) {
    const error = causeOf(thrown);
    if (!RunError.is(error)) throw error;
    const { code, reason: message } = error;
    if (FAULTS_OF_A_PAYLOAD.includes(code)) return defaultPayloadConverter.toPayload({ unreadable: { code, message } });
    // Temporal writes some payloads itself, so a history has plain ones even where encryption is required.
    if (code !== "encryption_required") throw error;
  }
  return payloads[0] as Payload;
}
