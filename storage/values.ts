import { type Json, type JsonObject, setOwn } from "../contracts/json.js";
import { limits } from "../contracts/limits.js";
import { clip } from "../contracts/text.js";
import { decodeValue, type Encoded, isStoredRef, type StoredRef } from "../contracts/values.js";
import { getContent, putContent } from "./content.js";
import { isPage, readPages } from "./pages.js";
import type { Storage } from "./storage.js";

export const VALUES_AREA = "values";

const PREVIEW_BYTES = 200;

/** Stores a value, and returns the reference that stands in for it. */
export async function putValue(storage: Storage, { wire, bytes }: Encoded): Promise<Encoded> {
  if (isStoredRef(wire)) return { wire, bytes, stored: true };
  const json = JSON.stringify(wire);
  const sha256 = await putContent(storage, VALUES_AREA, Buffer.from(json));
  // Copied through a buffer, since a slice of a string keeps the whole of it in memory.
  const preview = Buffer.from(clip(json, PREVIEW_BYTES)).toString();
  return { wire: { $perdure: "stored", sha256, bytes, preview } satisfies StoredRef, bytes, stored: true };
}

/** Leaves a small value as it is, and stores a large one. */
export async function putValueIfLarge(storage: Storage, value: Encoded): Promise<Encoded> {
  return value.bytes > limits.inlineBytes ? putValue(storage, value) : value;
}

/** Returns a value as it was stored, with any references in it. */
export async function getValue(storage: Storage, hash: string): Promise<Json> {
  return JSON.parse((await getContent(storage, VALUES_AREA, hash)).toString());
}

function holdsRef(wire: Json): boolean {
  if (typeof wire !== "object" || wire === null) return false;
  return isStoredRef(wire) || (Array.isArray(wire) ? wire : Object.values(wire)).some(holdsRef);
}

/** Returns a value in wire form with each reference in it, at any depth, replaced by what it stands for. */
export async function resolveValue(storage: Storage, wire: Json): Promise<Json> {
  if (typeof wire !== "object" || wire === null || !holdsRef(wire)) return wire;
  if (isStoredRef(wire)) {
    const stored = await getValue(storage, wire.sha256);
    if (!isPage(stored)) return resolveValue(storage, stored);
    const pages = await readPages({ ...stored, hash: wire.sha256 }, 0, (hash) => getValue(storage, hash));
    return resolveValue(
      storage,
      pages.flatMap(({ items }) => items),
    );
  }
  if (Array.isArray(wire)) {
    const items: Json[] = [];
    for (const item of wire) items.push(holdsRef(item) ? await resolveValue(storage, item) : item);
    return items;
  }
  const members: JsonObject = {};
  for (const [key, member] of Object.entries(wire)) setOwn(members, key, await resolveValue(storage, member));
  return members;
}

/** Returns the value that a wire form stands for, with its stored parts loaded. */
export async function readValue(storage: Storage, wire: Json): Promise<unknown> {
  return decodeValue(await resolveValue(storage, wire));
}
