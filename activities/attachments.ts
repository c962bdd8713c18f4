import type { StoredFile } from "../contracts/agents/adapters.js";
import { isRecord } from "../contracts/json.js";
import { clip, describeValue } from "../contracts/text.js";
import { encodeValue } from "../contracts/values.js";
import type { ToolFile } from "../definition/tool.js";
import type { Storage } from "../storage/storage.js";
import { putValue } from "../storage/values.js";
import { isBase64, isText, PDF } from "./agents/files.js";

/** What one call may attach. Anthropic's whole request is at most 32 MB, in base64, and holds at most 100 images. */
const MOST = { files: 50, bytes: 20 * 1024 * 1024 };

/** How the files that models read begin, as Latin-1. */
const SIGNATURES: Record<string, RegExp> = {
  "image/png": /^\x89PNG/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8/,
  "image/webp": /^RIFF.{4}WEBP/s,
  [PDF]: /^%PDF-/,
};

/** A provider refuses the whole request if a file is not of the type that it is said to be, so its bytes decide. */
function mediaTypeOf(bytes: Buffer, stated: string): string {
  const start = bytes.toString("latin1", 0, 12);
  const found = Object.entries(SIGNATURES).find(([, signature]) => signature.test(start))?.[0];
  const plain = clip(stated.replace(/;.*/s, "").trim().toLowerCase(), 100);
  return found ?? (Object.hasOwn(SIGNATURES, plain) ? "application/octet-stream" : plain);
}

/** Node would decode any words as base64, so a text file's must be as an encoder writes it, in lines or not. */
const isEncoded = (data: unknown, mediaType: string): data is string =>
  isBase64(data) &&
  (!isText(mediaType) || Buffer.from(data, "base64").toString("base64") === data.replace(/\r?\n/g, ""));

type Attached = { mediaType: string; bytes: Buffer; name?: string };

/** Gathers the files of one attempt's `attach` calls. */
export class Attachments {
  private readonly files: Attached[] = [];
  private bytes = 0;
  private omitted = 0;

  readonly attach = (file: ToolFile): void => {
    const { mediaType, data, name }: Partial<ToolFile> = isRecord(file) ? file : {};
    if (typeof mediaType !== "string" || !(data instanceof Uint8Array || isEncoded(data, mediaType))) {
      throw new TypeError(
        `attach() takes { mediaType, data }, with "data" as a Uint8Array or in base64, not ${describeValue(file)}. ` +
          "For text, use Buffer.from(text).",
      );
    }
    const bytes = typeof data === "string" ? Buffer.from(data, "base64") : Buffer.from(data);
    // The call has done its work by now, so too much is no reason to fail it.
    if (this.files.length === MOST.files || this.bytes + bytes.length > MOST.bytes) return void this.omitted++;
    this.bytes += bytes.length;
    this.files.push({ mediaType: mediaTypeOf(bytes, mediaType), bytes, name: name && clip(String(name), 200) });
  };

  /** Puts the files in storage, with a note for the model if some were too many. Returns nothing if there are none. */
  async store(storage: Storage): Promise<StoredFile[] | undefined> {
    const note = `Files left out: ${this.omitted}. A result holds at most ${MOST.files}, and ${MOST.bytes >> 20} MiB.`;
    const files =
      this.omitted === 0 ? this.files : [...this.files, { mediaType: "text/plain", bytes: Buffer.from(note) }];
    if (files.length === 0) return undefined;
    return Promise.all(
      files.map(async ({ mediaType, bytes, name }: Attached) => {
        const { wire } = await putValue(storage, encodeValue(bytes.toString("base64")));
        return { mediaType, data: wire, ...(name && { name }) };
      }),
    );
  }
}
