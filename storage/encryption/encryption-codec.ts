import type { Payload, PayloadCodec } from "@temporalio/common";
import { limits } from "../../contracts/limits.js";
import { payloadFromBytes, payloadToBytes } from "../payload-bytes.js";
import { type Key, type Keys, notEncrypted } from "./keys.js";
import { seal, unseal } from "./seal.js";

const ENCODING = Buffer.from("binary/perdure-encrypted");
const LOCATION = "a payload";

function encrypt(key: Key, payload: Payload): Payload {
  const plain = payloadToBytes(payload);
  // A large payload is stored again at each replay, so it must encrypt to the same bytes each time. A small one is
  // often guessable, so equal ones must encrypt differently.
  const repeatable = plain.length > limits.inlineBytes;
  return { metadata: { encoding: ENCODING }, data: seal(key, LOCATION, plain, { repeatable }) };
}

function decrypt(keys: Keys, payload: Payload, isRequired: boolean): Payload {
  const encoding = payload.metadata?.encoding;
  if (encoding !== undefined && ENCODING.equals(encoding)) {
    return payloadFromBytes(unseal(keys, LOCATION, payload.data ?? new Uint8Array()));
  }
  if (isRequired) throw notEncrypted(LOCATION);
  return payload;
}

/** Reads encrypted payloads, and plain ones unless `isRequired`. Even with no keys, it says which key a payload lacks. */
export function encryptionCodec(keys: Keys, isRequired: boolean): PayloadCodec {
  const [writer] = keys;
  return {
    encode: async (payloads) => (writer === undefined ? payloads : payloads.map((each) => encrypt(writer, each))),
    decode: async (payloads) => payloads.map((each) => decrypt(keys, each, isRequired)),
  };
}
