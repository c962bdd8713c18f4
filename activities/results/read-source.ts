import { createHash } from "node:crypto";
import { constants, open } from "node:fs/promises";
import { resultLimits } from "../../contracts/results/result-ir.js";
import type { WorkspaceFile } from "./workspace.js";

/** A cited file or body. It has a `text` to search, or else a `why`, such as "is binary", to follow its name. */
export interface CitedSource {
  sha256?: string;
  text?: string;
  why?: string;
}

/** Since it was located, the file may have been replaced by a link, or by a pipe that would block for ever. */
const FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** Reads no more than the file had when it was located, and keeps it only if it is small enough to search. */
export async function readSource({ real, bytes }: WorkspaceFile, signal?: AbortSignal): Promise<CitedSource> {
  const searched = bytes <= resultLimits.searchedBytes;
  const hash = createHash("sha256");
  const chunks: Buffer[] = [];
  try {
    const file = await open(real, FLAGS);
    for await (const chunk of file.createReadStream({ end: Math.max(bytes - 1, 0), highWaterMark: 1 << 20 })) {
      signal?.throwIfAborted();
      hash.update(chunk);
      if (searched) chunks.push(chunk);
    }
  } catch (error) {
    signal?.throwIfAborted();
    return { why: `could not be read (${(error as NodeJS.ErrnoException).code})` };
  }
  const sha256 = hash.digest("hex");
  if (!searched) return { sha256, why: `is over the limit of ${resultLimits.searchedBytes >> 20} MiB` };
  const content = Buffer.concat(chunks);
  return content.includes(0) ? { sha256, why: "is binary" } : { sha256, text: content.toString() };
}
