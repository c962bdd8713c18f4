import { isRecord } from "./json.js";
import { type Rule, refined, rule } from "./rules.js";
import { byteLength, clip, describeValue, digest } from "./text.js";
import { wire } from "./wire.js";

/** Names and values by which a run is found, such as `{ customer: "acme" }`. */
export type Tags = Record<string, string>;

const MOST = { tags: 32, nameBytes: 200, valueBytes: 1_000 };

/** Says what is wrong with a run's tags. A tag whose value is `undefined` is absent. */
export function tagProblems(tags: Record<string, unknown>): string[] {
  const entries = Object.entries(tags).filter(([, value]) => value !== undefined);
  if (entries.length > MOST.tags) return [`a run may have ${MOST.tags} tags, and these are ${entries.length}`];
  return entries.flatMap(([name, value]) => {
    const tag = `the tag ${JSON.stringify(clip(name, 60))}`;
    if (name === "" || byteLength(name) > MOST.nameBytes) return `${tag} needs a name of 1 to ${MOST.nameBytes} bytes`;
    if (typeof value !== "string") return `${tag} must be a string, not ${describeValue(value)}`;
    if (byteLength(value) <= MOST.valueBytes) return [];
    return `${tag} is too long: it has ${byteLength(value)} bytes, and may have ${MOST.valueBytes}`;
  });
}

export const tagsRule: Rule = refined(rule("an object of strings", isRecord), (tags: Tags, walker) => {
  for (const problem of tagProblems(tags)) walker.error(problem);
  return tags;
});

/** In a filter, an `undefined` value is refused: a customer that was not found must not mean every customer. */
export const tagFilterRule: Rule = refined(tagsRule, (tags: Tags, walker) => {
  for (const [name, value] of Object.entries(tags))
    if (value === undefined) walker.error(`the tag ${JSON.stringify(name)} must be a string, not undefined`);
  return tagsRule.refine?.(tags, walker);
});

export const TAGS_KEY = { name: wire.tagsAttribute, type: "KEYWORD_LIST" } as const;

/**
 * The patch marker of a run whose worker found no attribute for its tags. Temporal indexes markers by itself, so a search
 * finds such a run even after the attribute has been added.
 */
export const TAGS_NOT_INDEXED = "perdure-tags-not-indexed";

/** As many entries of this length as a run may have tags fit in the 2 KiB that Temporal allows a search attribute. */
const PLAIN_ENTRY = /^(?=.{1,60}$)[\w.-]+=[\w.@:/+-]*$/;

/**
 * Returns a tag as the search attribute holds it: `name=value` if that is short and plain, and otherwise a digest. So no
 * entry needs quoting in a list query. Two tags may share an entry, and a server may ignore case: the index only narrows.
 */
function indexEntry([name, value]: [string, string]): string {
  const plain = `${name}=${value}`;
  return PLAIN_ENTRY.test(plain) ? plain : `#${digest(JSON.stringify([name, value]))}`;
}

export const indexEntries = (tags: Tags): string[] => Object.entries(tags).map(indexEntry);

export const hasTags = (tags: Tags | undefined, wanted: Tags): boolean =>
  Object.entries(wanted).every(([name, value]) => tags?.[name] === value);
