import { canonicalJson, isRecord, type Json } from "./json.js";
import { clip, sliceText } from "./text.js";
import { fieldPath } from "./values.js";

/** One place at which two values differ. A value that lacks the place has no `before`, or no `after`. */
export interface Difference {
  /** Such as `lines[2].amount`. It is empty if the values differ as wholes. */
  path: string;
  before?: Json;
  after?: Json;
}

const SHOWN_CHARACTERS = 60;
/** How much of what two long texts have in common is shown before their first difference. */
const CONTEXT_CHARACTERS = 20;

/** A `Date`, a `Map` and the like are objects only on the wire, so they are compared as wholes. */
const isPlain = (value: Json | undefined): value is Record<string, Json> => isRecord(value) && !("$perdure" in value);

function* compare(path: string, before: Json | undefined, after: Json | undefined): Generator<Difference> {
  if (before === after) return;
  if (Array.isArray(before) && Array.isArray(after)) {
    for (let index = 0; index < Math.max(before.length, after.length); index++)
      yield* compare(fieldPath(path, [index]), before[index], after[index]);
  } else if (isPlain(before) && isPlain(after)) {
    const own = (object: Record<string, Json>, key: string) => (Object.hasOwn(object, key) ? object[key] : undefined);
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)]))
      yield* compare(fieldPath(path, [key]), own(before, key), own(after, key));
  } else if (before === undefined || after === undefined || canonicalJson(before) !== canonicalJson(after)) {
    yield { path, ...(before !== undefined && { before }), ...(after !== undefined && { after }) };
  }
}

/** Lists the first places, up to `most`, at which two values in wire form differ. The order of keys does not count. */
export function differences(before: Json | undefined, after: Json | undefined, most = 20): Difference[] {
  const found: Difference[] = [];
  for (const difference of compare("", before, after)) if (found.push(difference) >= most) break;
  return found;
}

function show(value: Json | undefined): string {
  if (value === undefined) return "(absent)";
  if (!isRecord(value) || isPlain(value)) return clip(JSON.stringify(value), SHOWN_CHARACTERS);
  const { $perdure: tag, value: content } = value as Record<string, Json>;
  return content === undefined ? String(tag) : `${tag}(${clip(JSON.stringify(content), SHOWN_CHARACTERS)})`;
}

/** Drops most of what two texts begin with, so that what is shown of them includes their first difference. */
function fromFirstDifference(before: string, after: string): [string, string] {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  if (same <= 2 * CONTEXT_CHARACTERS) return [before, after];
  const rest = (text: string): string => `…${sliceText(text, same - CONTEXT_CHARACTERS)}`;
  return [rest(before), rest(after)];
}

/** Returns one short line, such as `amount: 1999 → 19.99`. */
export function describeDifference({ path, before, after }: Difference): string {
  const shown =
    typeof before === "string" && typeof after === "string" ? fromFirstDifference(before, after) : [before, after];
  return `${path === "" ? "" : `${path}: `}${shown.map(show).join(" → ")}`;
}
