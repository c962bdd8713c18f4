import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { RunError } from "../../contracts/errors.js";
import { KEYS_VARIABLE, type Key, type Keys } from "./keys.js";

// Version 1: MAGIC, the length of the key's name (1 byte), the name, its fingerprint (4), a salt (24), the
// ciphertext, the tag (16). Each message has a key of its own, derived from its salt, so the nonce can be fixed and
// GCM's bound of 2^32 random nonces for one key does not apply.
const MAGIC = Buffer.from("\0PDE\x01", "latin1");
const FINGERPRINT_BYTES = 4;
const SALT_BYTES = 24;
const TAG_BYTES = 16;
const NONCE = Buffer.alloc(12);

export const isSealed = (bytes: Uint8Array): boolean => MAGIC.equals(bytes.subarray(0, MAGIC.length));

/**
 * Encrypts with AES-256-GCM. `location` is authenticated, so that the result cannot be decrypted under another.
 * With `repeatable`, equal bytes give an equal result, which content-addressed storage then holds once.
 */
export function seal(key: Key, location: string, plain: Uint8Array, { repeatable = false } = {}): Buffer {
  const salt = repeatable ? key.derive(`salt ${location}`, plain).subarray(0, SALT_BYTES) : randomBytes(SALT_BYTES);
  const header = Buffer.concat([MAGIC, Buffer.of(key.name.length), Buffer.from(key.name), key.fingerprint, salt]);
  const cipher = createCipheriv("aes-256-gcm", key.derive("message", salt), NONCE);
  cipher.setAAD(Buffer.concat([header, Buffer.from(location)]));
  return Buffer.concat([header, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

function findKey(keys: Keys, location: string, name: string, fingerprint: Uint8Array): Key {
  const key = keys.find((candidate) => candidate.name === name);
  if (key?.fingerprint.equals(fingerprint)) return key;
  const needs = `${location} is encrypted with the key ${JSON.stringify(name)}`;
  if (key !== undefined) {
    throw new RunError("encryption_key_wrong", `${needs}, and ${KEYS_VARIABLE} has another key under that name.`);
  }
  const has = keys.length === 0 ? "is not set" : `has only ${keys.map((each) => `"${each.name}"`).join(", ")}`;
  throw new RunError("encryption_key_missing", `${needs}, and ${KEYS_VARIABLE} ${has}. Add that key to it.`);
}

/** Returns exactly what was sealed, or throws. */
export function unseal(keys: Keys, location: string, sealed: Uint8Array): Buffer {
  const damaged = (): RunError =>
    new RunError("storage_damaged", `${location} was changed after it was encrypted. Restore it from a backup.`);
  const nameEnd = MAGIC.length + 1 + (sealed[MAGIC.length] ?? 0);
  const saltStart = nameEnd + FINGERPRINT_BYTES;
  const headerEnd = saltStart + SALT_BYTES;
  if (!isSealed(sealed) || sealed.length < headerEnd + TAG_BYTES) throw damaged();

  const name = Buffer.from(sealed.subarray(MAGIC.length + 1, nameEnd)).toString();
  const key = findKey(keys, location, name, sealed.subarray(nameEnd, saltStart));
  const decipher = createDecipheriv("aes-256-gcm", key.derive("message", sealed.subarray(saltStart, headerEnd)), NONCE);
  decipher.setAAD(Buffer.concat([sealed.subarray(0, headerEnd), Buffer.from(location)]));
  decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
  const plain = decipher.update(sealed.subarray(headerEnd, -TAG_BYTES));
  try {
    decipher.final();
  } catch {
    throw damaged();
  }
  return plain;
}
