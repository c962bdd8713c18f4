import { byteLength, clip, digest } from "./text.js";

const ID_BYTES = 255;

/** The path of the step or branch `id` inside `container`, which is `""` at the top of a run. */
export function childPath(container: string, id: string): string {
  const segment = id.includes("/") ? id.replaceAll("/", "%2F") : id;
  return container === "" ? segment : `${container}/${segment}`;
}

/** The path of one item or one iteration of a step. */
export function indexedPath(step: string, index: number): string {
  return `${step}[${index}]`;
}

/** Splits a shard's name or id, such as `each[0-99]`, into what comes before its range, and its first and last index. */
export function parseShard(name: string): { step: string; first: number; last: number } | undefined {
  const [, step, first, last] = /^(.*)\[(\d+)-(\d+)\]$/s.exec(name) ?? [];
  return step === undefined ? undefined : { step, first: Number(first), last: Number(last) };
}

/** Turns `each[2]/fetch` into `each[]/fetch`, which names the step in any item or iteration. A last index stays. */
export const withoutIndexes = (path: string): string => path.replace(/\[\d+\]\//g, "[]/");

/** Whether `path` is `container`, or inside it. Every path is inside `""`. */
export const isWithin = (path: string, container: string): boolean =>
  container === "" || (path.startsWith(container) && /^($|[/[])/.test(path.slice(container.length)));

/** Returns an id as Temporal will hold it. A server on PostgreSQL cannot hold a NUL. */
export function fitId(given: string): string {
  const id = given.replaceAll("\0", "%00");
  return byteLength(id) <= ID_BYTES ? id.toWellFormed() : `${clip(id, ID_BYTES - 17)}~${digest(id)}`;
}
