import type { Json } from "../../contracts/json.js";
import { byteLength, clip, sliceText } from "../../contracts/text.js";
import { type Encoded, isStoredRef } from "../../contracts/values.js";

const PREVIEW_BYTES = 240;

/** The start of a value's JSON, found without writing out the rest of it. */
function opening(wire: Json, room: number): string {
  if (isStoredRef(wire)) return wire.preview ?? "…";
  if (typeof wire === "string") return JSON.stringify(sliceText(wire, 0, Math.max(room, 0)));
  if (typeof wire !== "object" || wire === null) return String(wire);
  const list = Array.isArray(wire);
  let text = list ? "[" : "{";
  for (const [key, member] of Object.entries(list ? wire.slice(0, Math.max(room, 0)) : wire)) {
    if (text.length > room) return text;
    if (text.length > 1) text += ",";
    if (!list) text += `${opening(key, room)}:`;
    text += opening(member, room - text.length);
  }
  return text + (list ? "]" : "}");
}

export function previewOf({ wire, bytes }: Encoded): Json {
  return { preview: clip(opening(wire, PREVIEW_BYTES), PREVIEW_BYTES), bytes };
}

/** The value itself if its JSON takes at most `maxBytes`, or else a preview with its size. */
export function valueOrPreview(value: Encoded, maxBytes: number): Json {
  // `bytes` counts characters, and JSON spends up to six bytes on one.
  if (value.bytes * 6 <= maxBytes) return value.wire;
  if (value.stored || value.bytes > 2 * maxBytes) return previewOf(value);
  const bytes = byteLength(JSON.stringify(value.wire));
  return bytes <= maxBytes ? value.wire : previewOf({ wire: value.wire, bytes });
}
