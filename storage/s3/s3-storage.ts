import { checkKey, type Storage } from "../storage.js";
import { request } from "./request.js";
import { type S3Config, s3Settings } from "./settings.js";
import { elements, textOf } from "./xml.js";

/** An object for each key, in a bucket of S3 or of a compatible store. */
export function s3Storage(config: S3Config): Storage {
  const s3 = s3Settings(config);
  const pathOf = (key: string): string => s3.prefix + checkKey(key);
  return {
    get: async (key) => request(s3, "GET", pathOf(key)),
    put: async (key, bytes) => void (await request(s3, "PUT", pathOf(key), bytes)),
    delete: async (key) => void (await request(s3, "DELETE", pathOf(key))),
    async *list(prefix) {
      const query = new URLSearchParams({ "list-type": "2", prefix: s3.prefix + prefix });
      for (;;) {
        const page = String(await request(s3, "GET", `?${query}`));
        const truncated = textOf(page, "IsTruncated");
        const next = textOf(page, "NextContinuationToken");
        // A reply that is not a valid page must not end the list early, since `gc` relies on the list being complete.
        if (truncated !== "false" && !next) throw new Error(`${s3.name} did not answer with a ListObjectsV2 page.`);
        for (const object of elements(page, "Contents")) {
          yield {
            key: (textOf(object, "Key") ?? "").slice(s3.prefix.length),
            bytes: Number(textOf(object, "Size")),
            modifiedAt: new Date(textOf(object, "LastModified") ?? Number.NaN),
          };
        }
        if (truncated === "false" || !next) return;
        query.set("continuation-token", next);
      }
    },
  };
}
