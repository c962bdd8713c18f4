// `perdure gc` is a mark-and-sweep collector over storage. The candidates are the old objects that are named by their
// content. The mark phase scans every retained history, every schedule and every kept object for their hashes, and the
// sweep removes the candidates whose hashes were not found. `storage/sweeps.ts` protects what is stored meanwhile.
import type { WorkflowService } from "@temporalio/client";
import type { PayloadCodec } from "@temporalio/common";
import { messageOf } from "../../contracts/errors.js";
import { CACHE_AREA } from "../../storage/cache-entry.js";
import { sha256 } from "../../storage/content.js";
import { encryptionCodec } from "../../storage/encryption/encryption-codec.js";
import { keysFromEnvironment } from "../../storage/encryption/keys.js";
import { PAYLOADS_AREA } from "../../storage/payload-driver.js";
import { isKey, SCRATCH_AREA, type Storage, type StoredObject } from "../../storage/storage.js";
import { restoreSpares, SWEEPS_AREA, sweep } from "../../storage/sweeps.js";
import { readTenants, type Tenant, tenantKey } from "../../storage/tenants.js";
import { THREADS_AREA } from "../../storage/thread-heads.js";
import { VALUES_AREA } from "../../storage/values.js";
import { areaOf, GcMarker, nameOf } from "./marker.js";
import { findTenants } from "./namespaces.js";
import { visitRetainedPayloads } from "./retained-payloads.js";
import { markThreads } from "./threads.js";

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

/** Bundles refer to nothing, and a deploy removes those that are idle. */
const mayRefer = (key: string): boolean => isKey(key) && ![SCRATCH_AREA, SWEEPS_AREA, "bundles"].includes(areaOf(key));

interface MarkedObjects {
  /** When each object was last written. */
  writtenAt: Map<string, number>;
  /** The keys of what is left of deleted threads. */
  emptied: Set<string>;
}

async function markObjects(storage: Storage, marker: GcMarker, cutoffs: Cutoffs): Promise<MarkedObjects> {
  const writtenAt = new Map<string, number>();
  const ofThreads: StoredObject[] = [];
  for await (const object of storage.list("")) {
    const { key } = object;
    writtenAt.set(key, object.modifiedAt.getTime());
    if (!mayRefer(key)) continue;
    if (areaOf(key) === THREADS_AREA) ofThreads.push(object);
    // An expired cache entry's value is kept until the next collection, since a run may be reading the entry now.
    else if (isExpiredEntry(object, cutoffs)) marker.keep(key, "if-readable");
    else if (isOlder(object, cutoffs.objects) && (await isNamedByContent(storage, key))) marker.addCandidate(key);
    else marker.keep(key, "readable");
  }
  return { writtenAt, emptied: new Set(await markThreads(storage, marker, ofThreads, cutoffs.objects)) };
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

interface MarkResult extends MarkedObjects, Pick<GcReport, "namespaces" | "runs"> {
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

  // Every history has plain payloads of Temporal's own, and to read one can only keep more.
  const marker = new GcMarker(storage, [...(options.codecs ?? []), encryptionCodec(keysFromEnvironment(), false)]);
  const objects = await markObjects(storage, marker, cutoffs);
  const namespaces = [...new Set([options.namespace, ...here.map(({ namespace }) => namespace)])];
  let runs = 0;
  for (const namespace of namespaces) runs += await markRuns(service, namespace, here, marker);
  await marker.finish();
  return { ...objects, marker, namespaces, runs, forgotten: new Set(elsewhere.map(tenantKey)) };
}

/** Lists storage again, and keeps what has been written since the mark phase, with all that it refers to. */
async function findGarbage(
  storage: Storage,
  { marker, writtenAt, emptied, namespaces, forgotten }: MarkResult,
  cutoffs: Cutoffs,
): Promise<Record<"kept" | "removed", StoredObject[]>> {
  const objects: StoredObject[] = [];
  for await (const object of storage.list("")) if (areaOf(object.key) !== SWEEPS_AREA) objects.push(object);
  const isUnchanged = ({ key, modifiedAt }: StoredObject): boolean => writtenAt.get(key) === modifiedAt.getTime();
  for (const object of objects) if (!isUnchanged(object) && mayRefer(object.key)) marker.keepWritten(object.key);
  await marker.finish();

  // A volume that was away when the collection began listed no tenants.
  const unread = (await readTenants(storage)).find(
    (tenant) => !namespaces.includes(tenant.namespace) && !forgotten.has(tenantKey(tenant)),
  );
  if (unread !== undefined) {
    throw new Error(
      `the namespace ${JSON.stringify(unread.namespace)} began to use this storage meanwhile. Try again.`,
    );
  }

  function isGarbage(object: StoredObject): boolean {
    const { key } = object;
    if (!isUnchanged(object)) return false;
    if (forgotten.has(key) || emptied.has(key) || isExpiredEntry(object, cutoffs) || marker.isCandidate(key))
      return true;
    return areaOf(key) === SCRATCH_AREA && /^[0-9a-f-]{36}$/.test(nameOf(key)) && isOlder(object, cutoffs.objects);
  }
  return { kept: objects.filter((object) => !isGarbage(object)), removed: objects.filter(isGarbage) };
}

const count = (objects: StoredObject[]): GarbageCounts => ({
  objects: objects.length,
  bytes: objects.reduce((sum, { bytes }) => sum + bytes, 0),
});

function refuse(cause: unknown): never {
  throw new Error(`nothing was removed, because ${messageOf(cause)}`, { cause });
}

/**
 * Removes stored objects that nothing refers to. If anything that might refer to one is unreadable, it removes none.
 */
export async function collectGarbage(options: GcOptions): Promise<GcReport> {
  const { storage, minAgeMs, cacheAgeMs = Number.POSITIVE_INFINITY, dryRun = false } = options;
  const cutoffs = { objects: Date.now() - minAgeMs, cache: Date.now() - cacheAgeMs };
  if (!dryRun) await restoreSpares(storage).catch(refuse);
  const marked = await mark(options, cutoffs).catch(refuse);
  const report = { dryRun, namespaces: marked.namespaces, runs: marked.runs, kept: count([]), removed: count([]) };

  async function choose(): Promise<string[]> {
    const { kept, removed } = await findGarbage(storage, marked, cutoffs).catch(refuse);
    Object.assign(report, { kept: count(kept), removed: count(removed) });
    // In this order a thread's marker goes before its last version, without which the marker would mean damage.
    return removed
      .map(({ key }) => key)
      .sort()
      .reverse();
  }
  // With nothing listed there is nothing to delete, and the folder may be a bare mount point, which gets no announcement.
  if (dryRun) await choose();
  else if (marked.writtenAt.size > 0) await sweep(storage, choose);
  return report;
}
