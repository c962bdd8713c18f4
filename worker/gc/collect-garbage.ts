// `perdure gc` is a mark-and-sweep collector over storage. The candidates are the old objects that are named by their
// content. The mark phase scans every retained history, every schedule and every kept object for their hashes, and the
// sweep removes the candidates whose hashes were not found.
import type { WorkflowService } from "@temporalio/client";
import type { PayloadCodec } from "@temporalio/common";
import { messageOf } from "../../contracts/errors.js";
import { CACHE_AREA } from "../../storage/cache-entry.js";
import { sha256 } from "../../storage/content.js";
import { dataConverterFor } from "../../storage/data-converter.js";
import { PAYLOADS_AREA } from "../../storage/payload-driver.js";
import { isKey, SCRATCH_AREA, type Storage, type StoredObject } from "../../storage/storage.js";
import { type Tenant, tenantKey } from "../../storage/tenants.js";
import { VALUES_AREA } from "../../storage/values.js";
import { areaOf, GcMarker, nameOf } from "./marker.js";
import { findTenants } from "./namespaces.js";
import { visitRetainedPayloads } from "./retained-payloads.js";

export interface GcOptions {
  storage: Storage;
  service: WorkflowService;
  namespace: string;
  /** The user's own codecs, without Perdure's encryption. */
  codecs?: PayloadCodec[];
  /** Younger objects are kept: they may belong to a step whose result is in no history yet. */
  minAgeMs: number;
  /** Cache entries that were written longer ago are removed. Default: none is. */
  cacheAgeMs?: number;
  /** The ids of namespaces that no longer exist. */
  forget?: readonly string[];
  dryRun?: boolean;
}

export interface GarbageCounts {
  objects: number;
  bytes: number;
}

export interface GcReport {
  dryRun: boolean;
  namespaces: string[];
  runs: number;
  kept: GarbageCounts;
  removed: GarbageCounts;
}

const isOlder = ({ modifiedAt }: StoredObject, time: number): boolean => modifiedAt.getTime() < time;

/** Only an object that is named by its content can be proved unneeded: any other may be found by its name. */
async function isNamedByContent(storage: Storage, key: string): Promise<boolean> {
  if (!/^[^/]+\/[0-9a-f]{64}$/.test(key) || areaOf(key) === CACHE_AREA) return false;
  if (areaOf(key) === VALUES_AREA || areaOf(key) === PAYLOADS_AREA) return true;
  const bytes = await storage.get(key);
  return bytes !== undefined && sha256(bytes) === nameOf(key);
}

/** An object or a cache entry is old if it was last written before its cutoff. */
interface Cutoffs {
  objects: number;
  cache: number;
}

const isExpiredEntry = (object: StoredObject, cutoffs: Cutoffs): boolean =>
  areaOf(object.key) === CACHE_AREA && /^[0-9a-f]{64}$/.test(nameOf(object.key)) && isOlder(object, cutoffs.cache);

async function markObjects(storage: Storage, marker: GcMarker, cutoffs: Cutoffs): Promise<void> {
  for await (const object of storage.list("")) {
    const { key } = object;
    // Bundles refer to nothing, and a deploy removes those that are idle.
    if (!isKey(key) || areaOf(key) === SCRATCH_AREA || areaOf(key) === "bundles") continue;
    // An expired cache entry's value is kept until the next collection, since a run may be reading the entry now.
    if (isExpiredEntry(object, cutoffs)) marker.keep(key, "if-readable");
    else if (isOlder(object, cutoffs.objects) && (await isNamedByContent(storage, key))) marker.addCandidate(key);
    else marker.keep(key, "readable");
  }
}

/** Scans what the server retains in a namespace, and returns the number of runs. */
function markRuns(service: WorkflowService, namespace: string, tenants: Tenant[], marker: GcMarker): Promise<number> {
  return visitRetainedPayloads(service, namespace, async ({ holder, taskQueue, payloads }) => {
    // Other Temporal code in the namespace may have codecs of its own. It does not write to this storage, so its
    // unreadable payloads are ignored.
    const foreign = tenants.length > 0 && !tenants.some((t) => t.namespace === namespace && t.taskQueue === taskQueue);
    for (const payload of payloads) {
      await marker.scanPayload(payload).catch((error) => {
        if (!foreign) throw new Error(`${holder} cannot be read: ${messageOf(error)}`);
      });
    }
  });
}

interface MarkResult extends Pick<GcReport, "namespaces" | "runs"> {
  marker: GcMarker;
  /** The keys of the tenants to forget. */
  forgotten: Set<string>;
}

async function mark(options: GcOptions, cutoffs: Cutoffs): Promise<MarkResult> {
  const { storage, service, forget = [] } = options;
  const { here, elsewhere } = await findTenants(storage, service);
  const unknown = forget.find((id) => !elsewhere.some(({ namespaceId }) => namespaceId === id));
  if (unknown !== undefined) throw new Error(`${JSON.stringify(unknown)} is not the id of a namespace that is gone.`);
  const unreachable = elsewhere.find(({ namespaceId }) => !forget.includes(namespaceId));
  if (unreachable !== undefined) {
    throw new Error(
      `this storage is also used by the namespace ${JSON.stringify(unreachable.namespace)} of another Temporal server, ` +
        `whose runs cannot be read from here. If they are gone for good, add --forget ${unreachable.namespaceId}.`,
    );
  }

  const { payloadCodecs = [] } = dataConverterFor(storage, { payloadCodecs: options.codecs });
  const marker = new GcMarker(storage, payloadCodecs);
  await markObjects(storage, marker, cutoffs);
  const namespaces = [...new Set([options.namespace, ...here.map(({ namespace }) => namespace)])];
  let runs = 0;
  for (const namespace of namespaces) runs += await markRuns(service, namespace, here, marker);
  await marker.finish();
  return { marker, namespaces, runs, forgotten: new Set(elsewhere.map(tenantKey)) };
}

/**
 * Removes stored objects that nothing refers to. If anything that might refer to one is unreadable, it removes none.
 */
export async function collectGarbage(options: GcOptions): Promise<GcReport> {
  const { storage, minAgeMs, cacheAgeMs = Number.POSITIVE_INFINITY, dryRun = false } = options;
  const cutoffs = { objects: Date.now() - minAgeMs, cache: Date.now() - cacheAgeMs };
  const { marker, namespaces, runs, forgotten } = await mark(options, cutoffs).catch((cause) => {
    throw new Error(`nothing was removed, because ${messageOf(cause)}`, { cause });
  });

  function isGarbage(object: StoredObject): boolean {
    const { key } = object;
    if (forgotten.has(key) || isExpiredEntry(object, cutoffs)) return true;
    const abandoned = areaOf(key) === SCRATCH_AREA && /^[0-9a-f-]{36}$/.test(nameOf(key));
    return (abandoned || marker.isCandidate(key)) && isOlder(object, cutoffs.objects);
  }

  const kept: GarbageCounts = { objects: 0, bytes: 0 };
  const removed: GarbageCounts = { objects: 0, bytes: 0 };
  // Storage is listed again, since a run may have stored the same content meanwhile, which renews the object's age.
  for await (const object of storage.list("")) {
    const garbage = isGarbage(object);
    if (garbage && !dryRun) await storage.delete(object.key);
    const counts = garbage ? removed : kept;
    counts.objects++;
    counts.bytes += object.bytes;
  }
  return { dryRun, namespaces, runs, kept, removed };
}
