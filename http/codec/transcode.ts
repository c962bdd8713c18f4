// What a codec server does to one payload. It is what the client does to its own: codecs first, and then storage.
import { defaultPayloadConverter, ExternalStorageDriverError, type Payload } from "@temporalio/common";
import type { ClientContext } from "../../client/context.js";
import { messageOf, RunError } from "../../contracts/errors.js";
import { retrievePayload, storePayload } from "../../internals/temporal-external-storage.js";

/** These say that one payload is at fault, and not the server's keys or its way to storage. */
const FAULTS_OF_A_PAYLOAD = ["storage_missing", "storage_damaged", "encryption_key_wrong"];

const causeOf = (error: unknown): unknown => (error instanceof ExternalStorageDriverError ? error.cause : error);

export async function encodePayload({ temporal }: ClientContext, plain: Payload): Promise<Payload> {
  let payloads = [plain];
  for (const codec of temporal.options.loadedDataConverter.payloadCodecs) payloads = await codec.encode(payloads);
  return storePayload(temporal, payloads[0] as Payload).catch((error) => Promise.reject(causeOf(error)));
}

async function throughCodecs({ temporal }: ClientContext, encoded: Payload): Promise<Payload> {
  let payloads = [encoded];
  for (const codec of temporal.options.loadedDataConverter.payloadCodecs) payloads = await codec.decode(payloads);
  return payloads[0] as Payload;
}

const unreadable = (code: string, message: string): Payload =>
  defaultPayloadConverter.toPayload({ unreadable: { code, message } });

/**
 * A history may hold a damaged signal, which its run has refused. The CLI would show none of that history if the request
 * failed, so such a payload is replaced by a note that says what is wrong with it.
 */
export async function decodePayload(context: ClientContext, encoded: Payload): Promise<Payload> {
  let retrieved = encoded;
  try {
    retrieved = await retrievePayload(context.temporal, encoded);
    return await throughCodecs(context, retrieved);
  } catch (thrown) {
    const error = causeOf(thrown);
    if (RunError.is(error)) {
      if (FAULTS_OF_A_PAYLOAD.includes(error.code)) return unreadable(error.code, error.reason);
      // Temporal writes some payloads itself, so a history has plain ones even where encryption is required.
      if (error.code === "encryption_required") return retrieved;
    }
    if (RunError.is(error) || thrown instanceof ExternalStorageDriverError) throw error;
    // The error of a user's codec may mean anything. It is the payload's fault if the codecs work on another.
    await throughCodecs(context, await encodePayload(context, defaultPayloadConverter.toPayload(null)));
    return unreadable("input_invalid", messageOf(error));
  }
}
