import type { Payload, PayloadCodec } from "@temporalio/common";
import { sha256 } from "../../storage/content.js";
import { payloadFromBytes } from "../../storage/payload-bytes.js";
import { PAYLOADS_AREA } from "../../storage/payload-driver.js";
import type { Storage } from "../../storage/storage.js";
import { hashesIn } from "./hashes-in.js";

/** The encodings in which a hash is spelled out. */
const LEGIBLE = /^(json\/|binary\/(null|plain|protobuf)$|$)/;

export const areaOf = (key: string): string => key.slice(0, key.indexOf("/"));
export const nameOf = (key: string): string => key.slice(key.lastIndexOf("/") + 1);

/** What a kept object must be, for its references to be trusted: `"intact"` is matching the hash in its name. */
type Requirement = "intact" | "readable" | "if-readable";

/** Starts from objects that might be garbage, and spares each one whose hash it comes across. */
export class Marker {
  private readonly suspectsByHash = new Map<string, string[]>();
  private readonly unread: { key: string; must: Requirement }[] = [];

  constructor(
    private readonly storage: Storage,
    private readonly codecs: readonly PayloadCodec[],
  ) {}

  suspect(key: string): void {
    this.suspectsByHash.set(nameOf(key), [...(this.suspectsByHash.get(nameOf(key)) ?? []), key]);
  }

  isSuspect(key: string): boolean {
    return this.suspectsByHash.get(nameOf(key))?.includes(key) ?? false;
  }

  /** Spares whatever this object refers to. */
  keep(key: string, must: Requirement): void {
    this.unread.push({ key, must });
  }

  scan(bytes: Uint8Array): void {
    for (const hash of hashesIn(bytes)) {
      for (const key of this.suspectsByHash.get(hash) ?? []) this.keep(key, "intact");
      this.suspectsByHash.delete(hash);
    }
  }

  /** Throws for a payload that could hide a reference. */
  async scanPayload(encoded: Payload): Promise<void> {
    let payloads = [encoded];
    for (const codec of this.codecs.toReversed()) payloads = await codec.decode(payloads);
    for (const { metadata, data } of payloads) {
      const encoding = new TextDecoder().decode(metadata?.encoding);
      if (!LEGIBLE.test(encoding)) {
        throw new Error(`no codec decodes ${JSON.stringify(encoding)}. Use the workers' perdure.config.ts.`);
      }
      if (data) this.scan(data);
    }
  }

  /** Follows references from object to object, to the end. */
  async finish(): Promise<void> {
    for (let next = this.unread.pop(); next !== undefined; next = this.unread.pop()) {
      const { key, must } = next;
      const bytes = await this.storage.get(key).catch((error) => {
        if (must !== "if-readable") throw error;
      });
      if (bytes === undefined) continue;
      if (must === "intact" && sha256(bytes) !== nameOf(key)) {
        throw new Error(`${key} is in use and does not match its hash. Restore it from a backup, or delete it.`);
      }
      if (areaOf(key) === PAYLOADS_AREA) await this.scanPayload(payloadFromBytes(bytes));
      else this.scan(bytes);
    }
  }
}
