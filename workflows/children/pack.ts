import type { Encoded } from "../../contracts/values.js";
import { storeIfLarge } from "../calls/stored-values.js";
import type { Address, Hop, RunContext, Site } from "../context.js";
import type { FixedClock } from "../fixed-clock.js";
import { Scope } from "../scope.js";
import { Value } from "../value.js";

type PackedHop =
  string | number | { scope: number; stage: number; prev?: number; clock?: FixedClock } | { task: number };

/** Sites as JSON. Scopes and values are listed once and named by index, since sites share most of them. */
export interface PackedSites {
  sites: (Omit<Site, "address" | "scope" | "cacheScope"> & {
    hops: PackedHop[];
    scope: number;
    /** The site's `cacheScope`, under the name that histories have for it. */
    marks: Site["cacheScope"];
  })[];
  scopes: { parent?: number; own: [string, number][] }[];
  values: Encoded[];
}

export function hopsOf({ parent, hops }: Address): Hop[] {
  return parent === undefined ? [...hops] : [...hopsOf(parent), ...hops];
}

/** Turns sites into JSON for a child. Large values become references, which the child loads only if it reads them. */
export async function packSites(ctx: RunContext, sites: readonly Site[]): Promise<PackedSites> {
  const { values, ...rest } = layOut(sites);
  return { ...rest, values: await Promise.all(values.map((value) => storeIfLarge(ctx, value))) };
}

/** Like {@link packSites}, but it stores nothing. */
export function packSitesWhole(sites: readonly Site[]): PackedSites {
  const { values, ...rest } = layOut(sites);
  return { ...rest, values: values.map(({ encoded }) => encoded) };
}

function layOut(sites: readonly Site[]): Omit<PackedSites, "values"> & { values: Value[] } {
  const scopes: PackedSites["scopes"] = [];
  const scopeIndexes = new Map<Scope, number>();
  const valueIndexes = new Map<Value, number>();

  const valueIndex = (value: Value): number => {
    if (!valueIndexes.has(value)) valueIndexes.set(value, valueIndexes.size);
    return valueIndexes.get(value) as number;
  };
  const scopeIndex = (scope: Scope): number => {
    if (!scopeIndexes.has(scope)) {
      const parent = scope.parent && scopeIndex(scope.parent);
      const own = [...scope.own].map(([key, value]): [string, number] => [key, valueIndex(value)]);
      scopeIndexes.set(scope, scopes.push({ parent, own }) - 1);
    }
    return scopeIndexes.get(scope) as number;
  };
  const packHop = (hop: Hop): PackedHop => {
    if (typeof hop !== "object") return hop;
    if ("task" in hop) return { task: valueIndex(hop.task) };
    return { ...hop, scope: scopeIndex(hop.scope), prev: hop.prev && valueIndex(hop.prev) };
  };

  const packed = sites.map(({ address, scope, path, workflow, cacheScope, depth }) => {
    return { hops: hopsOf(address).map(packHop), scope: scopeIndex(scope), path, workflow, marks: cacheScope, depth };
  });
  return { sites: packed, scopes, values: [...valueIndexes.keys()] };
}

export function unpackSites(packed: PackedSites): Site[] {
  const values = packed.values.map((encoded) => new Value(encoded));
  const scopes: Scope[] = [];
  for (const { parent, own } of packed.scopes) {
    const entries = own.map(([key, index]): [string, Value] => [key, values[index] as Value]);
    scopes.push(new Scope(parent === undefined ? undefined : scopes[parent], new Map(entries)));
  }
  const unpackHop = (hop: PackedHop): Hop => {
    if (typeof hop !== "object") return hop;
    if ("task" in hop) return { task: values[hop.task] as Value };
    const prev = hop.prev === undefined ? undefined : values[hop.prev];
    return { ...hop, scope: scopes[hop.scope] as Scope, prev };
  };
  return packed.sites.map(({ hops, scope, marks: cacheScope, ...rest }) => {
    return { ...rest, cacheScope, address: { hops: hops.map(unpackHop) }, scope: scopes[scope] as Scope };
  });
}
