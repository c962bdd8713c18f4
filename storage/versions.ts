// Storage has no compare-and-swap, so a record that changes is a folder of versions, of which the highest counts. Each
// writer has an epoch that is higher than any former writer's, so a late write by a paused worker changes nothing. A writer
// removes the lower versions. Beside them is a marker, which stays: a listing that is made during a write may miss both the
// old version and the new, and the marker tells that from a record that does not exist.
import { RunError } from "../contracts/errors.js";
import type { Storage } from "./storage.js";

export interface Version {
  epoch: number;
  /** Orders the writes of one epoch. */
  serial: number;
}

/** A kind of record. */
export interface RecordKind<T> {
  /** Completes "… is not". */
  what: string;
  /** The name of the marker. */
  marker: string;
  /** Throws for JSON of another shape. */
  parse(json: T): T;
}

/** A marker with no version after this many listings has been left by a `gc` that was stopped, or by damage. */
const MOST_LISTINGS = 20;

const versionName = ({ epoch, serial }: Version): string =>
  `${String(epoch).padStart(16, "0")}-${String(serial).padStart(8, "0")}`;

/** Reads and writes the records of one kind. */
export class VersionedRecords<T extends object> {
  constructor(private readonly kind: RecordKind<T>) {}

  /** Returns `undefined` if there is no such record. */
  async get(storage: Storage, folder: string): Promise<{ record: T; epoch: number } | undefined> {
    for (let listings = 0; listings < MOST_LISTINGS; listings++) {
      const { versions, isMarked } = await this.list(storage, folder);
      const latest = versions.at(-1);
      if (latest === undefined && !isMarked) return undefined;
      const bytes = latest === undefined ? undefined : await storage.get(folder + latest);
      if (bytes !== undefined)
        return { record: this.parse(folder + latest, bytes), epoch: Number.parseInt(`${latest}`, 10) };
    }
    throw new RunError("storage_missing", `${folder} has no head. Restore it from a backup, or remove the folder.`);
  }

  /** Returns false if a version of a later epoch is there, in which case this one has no effect. */
  async put(storage: Storage, folder: string, version: Version, record: T): Promise<boolean> {
    await storage.put(folder + versionName(version), Buffer.from(JSON.stringify({ v: 1, ...record })));
    const { versions, isMarked } = await this.list(storage, folder);
    if (!isMarked) await storage.put(folder + this.kind.marker, Buffer.from(JSON.stringify({ v: 1 })));
    await Promise.all(versions.slice(0, -1).map((older) => storage.delete(folder + older)));
    return Number.parseInt(versions.at(-1) ?? "0", 10) <= version.epoch;
  }

  /** Returns the names of a record's versions, the highest last. */
  private async list(storage: Storage, folder: string): Promise<{ versions: string[]; isMarked: boolean }> {
    const names: string[] = [];
    for await (const { key } of storage.list(folder)) names.push(key.slice(folder.length));
    const versions = names.filter((name) => /^\d+-\d+$/.test(name)).sort();
    return { versions, isMarked: names.includes(this.kind.marker) };
  }

  private parse(key: string, bytes: Uint8Array): T {
    try {
      return this.kind.parse(JSON.parse(new TextDecoder().decode(bytes)));
    } catch {
      throw new RunError("storage_damaged", `${key} is not ${this.kind.what}. Restore it from a backup.`);
    }
  }
}
