import type { Payload, PayloadCodec } from "@temporalio/common";
import { hashesIn, sha256 } from "../../storage/content.js";
import { payloadFromBytes } from "../../storage/payload-bytes.js";
import { PAYLOADS_AREA } from "../../storage/payload-driver.js";
import type { Storage } from "../../storage/storage.js";
import { parseSpareKey } from "../../storage/sweeps.js";

/** The encodings in which a hash appears as plain text. */
const PLAIN_ENCODINGS = /^(json\/|binary\/(null|plain|protobuf)$|$)/;

export const areaOf = (key: string): string => key.slice(0, key.indexOf("/"));
export const nameOf = (key: string): string => key.slice(key.lastIndexOf("/") + 1);

/** What a kept object must be, for its references to be trusted: `"intact"` is matching the hash in its name. */
type Requirement = "intact" | "readable" | "if-readable";

/** The mark phase. It holds the candidates for removal, and keeps each one whose hash appears in what it scans. */
export class GcMarker {
  private readonly candidatesByHash = new Map<string, string[]>();
  private readonly unread: { key: string; must: Requirement }[] = [];

  constructor(
    private readonly storage: Storage,
    private readonly codecs: readonly PayloadCodec[],
  ) {}

  addCandidate(key: string): void {
    this.candidatesByHash.set(nameOf(key), [...(this.candidatesByHash.get(nameOf(key)) ?? []), key]);
  }

  isCandidate(key: string): boolean {
    return this.candidatesByHash.get(nameOf(key))?.includes(key) ?? false;
  }

  /** Keeps an object that was written during the collection, whether or not it was a candidate. */
  keepWritten(key: string): void {
    if (this.isCandidate(key)) this.scan(Buffer.from(nameOf(key)));
    else this.keep(key, "readable");
  }

  /** Queues an object to be scanned, so that whatever it refers to is kept. */
  keep(key: string, must: Requirement): void {
    this.unread.push({ key, must });
  }

  scan(bytes: Uint8Array): void {
    for (const hash of hashesIn(bytes)) {
      for (const key of this.candidatesByHash.get(hash) ?? []) this.keep(key, "intact");
      this.candidatesByHash.delete(hash);
    }
  }

  /** Throws for a payload that could hide a reference. */
  async scanPayload(encoded: Payload): Promise<void> {
    let payloads = [encoded];
    for (const codec of this.codecs.toReversed()) payloads = await codec.decode(payloads);
    for (const { metadata, data } of payloads) {
      const encoding = new TextDecoder().decode(metadata?.encoding);
      if (!PLAIN_ENCODINGS.test(encoding)) {
        throw new Error(`no codec decodes ${JSON.stringify(encoding)}. Use the workers' perdure.config.ts.`);
      }
      // Protobuf decodes absent bytes, as in a payload of `undefined`, to a plain empty array.
      if (data?.length) this.scan(data);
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
      if (areaOf(parseSpareKey(key)?.key ?? key) === PAYLOADS_AREA) await this.scanPayload(payloadFromBytes(bytes));
      else this.scan(bytes);
    }
  }
}
