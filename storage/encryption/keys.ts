import { createHmac } from "node:crypto";
import { RunError } from "../../contracts/errors.js";

export const KEYS_VARIABLE = "PERDURE_ENCRYPTION_KEYS";
const POLICY_VARIABLE = "PERDURE_ENCRYPTION";

export interface Key {
  name: string;
  /** Four bytes that are stored with the data, to tell a wrong key from damage. */
  fingerprint: Buffer;
  /** Returns 32 bytes for one purpose. The secret stays in this closure, where no logger can print it. */
  derive(purpose: string, data: Uint8Array): Buffer;
}

/** The first key encrypts, and all of them decrypt. An empty list means that encryption is off. */
export type Keys = readonly Key[];

function invalid(problem: string): RunError {
  return new RunError(
    "encryption_key_invalid",
    `${KEYS_VARIABLE} ${problem}. Write "<name>:<32 bytes in base64>", with commas between keys and the newest ` +
      "first. `openssl rand -base64 32` makes a key.",
  );
}

function parseKey(entry: string, index: number): Key {
  // Errors refer to an entry by its number until it is known to have a name, since its text may be the secret.
  const [, name, text] = /^([\w.-]{1,32}):(.*)$/s.exec(entry.trim()) ?? [];
  if (name === undefined || text === undefined) throw invalid(`has no name for key ${index + 1}`);
  if (!/^[\w+/-]{43}=?$/.test(text)) throw invalid(`has a key, "${name}", that is not 32 bytes in base64`);
  const secret = Buffer.from(text, "base64");
  const derive: Key["derive"] = (purpose, data) =>
    createHmac("sha256", secret).update(`${purpose}\0`).update(data).digest();
  return { name, derive, fingerprint: derive("fingerprint", new Uint8Array()).subarray(0, 4) };
}

/** Whether data that is not encrypted is refused. */
export function isEncryptionRequired(keys: Keys): boolean {
  const setting = process.env[POLICY_VARIABLE] ?? "optional";
  // As with the keys, an empty value is a setting that failed to arrive.
  if (setting !== "optional" && setting !== "required") {
    throw new RunError("encryption_key_invalid", `${POLICY_VARIABLE} must be "required" or "optional".`);
  }
  if (setting === "required" && keys.length === 0) throw invalid(`is not set, and ${POLICY_VARIABLE} is "required"`);
  return setting === "required";
}

export const notEncrypted = (what: string): RunError =>
  new RunError(
    "encryption_required",
    `${what} is not encrypted, and ${POLICY_VARIABLE} is "required". Give ${KEYS_VARIABLE} to whatever wrote it, or ` +
      'go back to "optional" while data from before encryption is in use.',
  );

export function keysFromEnvironment(): Keys {
  const setting = process.env[KEYS_VARIABLE];
  if (setting === undefined) return [];
  // A secret that failed to reach the process often arrives as "", which must not turn encryption off.
  if (setting.trim() === "") throw invalid("is set, but empty");
  const keys = setting.split(",").map(parseKey);
  const repeated = keys.find((key, index) => keys.findIndex(({ name }) => name === key.name) < index);
  if (repeated !== undefined) throw invalid(`has two keys named "${repeated.name}"`);
  return keys;
}
