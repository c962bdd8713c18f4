import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import type { StoredFile } from "../../contracts/agents/adapters.js";
import { messageOf, RunError } from "../../contracts/errors.js";
import { isRecord, type Json } from "../../contracts/json.js";
import { describeValue, listChoices } from "../../contracts/text.js";
import { decodeValue, encodeValue } from "../../contracts/values.js";
import type { Storage } from "../../storage/storage.js";
import { putValue } from "../../storage/values.js";

export const PDF = "application/pdf";

const MEDIA_TYPES = [PDF, "image/png", "image/jpeg", "image/gif", "image/webp", "image/heic", "image/heif"];

export const isText = (mediaType: string): boolean =>
  /^text\/|[/+](json|xml|yaml|x-yaml|toml|javascript|sql)(;|$)/.test(mediaType);

export const isBase64 = (data: unknown): data is string => typeof data === "string" && !/[^\w+/=\s-]/.test(data);

/** No provider takes more in one request. */
const LARGEST_FILE = 50 * 1024 * 1024;

async function bytesOf({ data, path }: Record<string, unknown>, cwd = "."): Promise<Buffer> {
  if (typeof path === "string" && data === undefined) {
    const file = resolve(cwd, path);
    const stats = await stat(file);
    if (!stats.isFile()) throw new Error(`${file} is not a file`);
    if (stats.size > LARGEST_FILE) throw new Error(`${file} is over the limit of ${LARGEST_FILE >> 20} MiB`);
    return readFile(file);
  }
  if (data instanceof Uint8Array) return Buffer.from(data);
  if (isBase64(data)) return Buffer.from(data, "base64");
  throw new Error('give either "data", as a Uint8Array or in base64, or a "path"');
}

export async function putFile(storage: Storage, file: unknown, field: string, cwd?: string): Promise<StoredFile> {
  const invalid = (problem: string): never => {
    throw new RunError("input_invalid", `${field}: ${problem}`);
  };
  if (!isRecord(file))
    return invalid(`expected { mediaType, data } or { mediaType, path }, but got ${describeValue(file)}`);
  const { mediaType } = file;
  if (typeof mediaType !== "string" || !MEDIA_TYPES.includes(mediaType)) {
    return invalid(`"mediaType" is ${describeValue(mediaType)}. Types: ${listChoices(MEDIA_TYPES)}.`);
  }
  const bytes = await bytesOf(file, cwd).catch((error) => invalid(messageOf(error)));
  if (bytes.length === 0) invalid("it is empty");
  if (bytes.length > LARGEST_FILE) invalid(`it is over the limit of ${LARGEST_FILE >> 20} MiB`);
  return { mediaType, data: (await putValue(storage, encodeValue(bytes.toString("base64")))).wire };
}

/** Reads a step's files once, so that every call, on any worker, sends the same bytes. */
export async function putFiles(storage: Storage, { files, cwd }: { files: Json; cwd?: string }): Promise<StoredFile[]> {
  const given = decodeValue(files);
  if (!Array.isArray(given))
    throw new RunError("input_invalid", `"files" must give an array, but gave ${describeValue(given)}`);
  const stored: StoredFile[] = [];
  for (const [index, file] of given.entries()) stored.push(await putFile(storage, file, `files[${index}]`, cwd));
  return stored;
}
