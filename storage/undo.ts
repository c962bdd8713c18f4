import type { ChildUndo, PackedUndo, PlainUndo } from "../contracts/undo.js";
import { wireBytes } from "../contracts/values.js";
import type { Storage } from "./storage.js";
import { putValueIfLarge, resolveValue } from "./values.js";

/** Returns the compensations whose steps' paths pass `keeps`, at any depth. It is called once for each path. */
export async function filterUndo(
  storage: Storage,
  list: readonly ChildUndo[],
  keeps: (path: string) => boolean,
): Promise<ChildUndo[]> {
  const kept: ChildUndo[] = [];
  for (const child of list) {
    if (child.entries === undefined) {
      if (keeps(child.path)) kept.push(child);
      continue;
    }
    const packed: PackedUndo = JSON.parse((await resolveValue(storage, child.entries.wire)) as string);
    const given = packed.sites.sites.values();
    const sites: { path: string }[] = [];
    const entries: (PlainUndo | null)[] = [];
    for (const entry of packed.entries) {
      if (entry === null) {
        const site = given.next().value as { path: string };
        if (keeps(site.path) && sites.push(site)) entries.push(null);
      } else entries.push(...("name" in entry ? await filterUndo(storage, [entry], keeps) : [entry]));
    }
    if (entries.every((entry) => entry !== null && "strikes" in entry)) continue;
    const wire = JSON.stringify({ sites: { ...packed.sites, sites }, entries } satisfies PackedUndo);
    kept.push({ ...child, entries: await putValueIfLarge(storage, { wire, bytes: wireBytes(wire) }) });
  }
  return kept;
}

/** Returns the paths of the steps that these compensations undo. */
export async function undoPaths(storage: Storage, list: readonly ChildUndo[]): Promise<string[]> {
  const paths: string[] = [];
  await filterUndo(storage, list, (path) => paths.push(path) < 0);
  return paths;
}
