import { join } from "node:path";
import type { StepCache } from "../contracts/cache.js";
import { describeValue } from "../contracts/text.js";
import { decodeValue, encodeValue } from "../contracts/values.js";
import { readEntry, writeEntry } from "./cache-entry.js";
import { sha256 } from "./content.js";
import { openStorage } from "./open-storage.js";

/** A cache for `runWorkflow` that outlives the process, in `dir`. Default: `step-cache/` under `PERDURE_HOME`. */
export function createFileStepCache(name: string, { dir }: { dir?: string } = {}): StepCache {
  if (typeof name !== "string" || name === "") {
    throw new TypeError(`createFileStepCache needs a name, such as "nightly-review", and got ${describeValue(name)}.`);
  }
  const home = process.env.PERDURE_HOME || ".perdure";
  const storage = openStorage({ home, storage: { dir: join(dir ?? join(home, "step-cache"), sha256(name)) } });
  return {
    async get(key) {
      const entry = await readEntry(storage, key).catch(() => undefined);
      return entry && { output: decodeValue(entry.output.wire), resolvedInputHash: entry.hash };
    },
    set: async (key, { output, resolvedInputHash }) =>
      writeEntry(storage, key, { hash: resolvedInputHash, output: encodeValue(output) }),
  };
}
