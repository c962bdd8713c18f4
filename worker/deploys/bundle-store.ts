import { gunzipSync, gzipSync } from "node:zlib";
import { RunError } from "../../contracts/errors.js";
import { sha256 } from "../../storage/content.js";
import type { Storage } from "../../storage/storage.js";
import type { DeployRecord } from "../../storage/version-metadata.js";
import type { Deployment } from "./deployment.js";

export const versionOf = (bundle: string): string => sha256(bundle).slice(0, 12);

/** Checks a bundle against its whole hash, or against its version where no more of the hash was recorded. */
export const matchesHash = (bundle: string, version: string | undefined, whole: string | undefined): boolean =>
  versionOf(bundle) === version && (whole === undefined || sha256(bundle) === whole);

const isVersion = (text: string): boolean => /^[0-9a-f]{12}$/.test(text);

function unzip(bytes: Uint8Array): string {
  try {
    return gunzipSync(bytes).toString();
  } catch {
    return "";
  }
}

/** One task queue's bundles: `bundles/<queue>/code/<version>` and `bundles/<queue>/deploys/<version>`. */
export class BundleStore {
  readonly #root: string;

  constructor(
    private readonly storage: Storage,
    private readonly deployment: Deployment,
  ) {
    const { namespace, taskQueue } = deployment;
    this.#root = `bundles/${sha256(JSON.stringify([namespace, taskQueue])).slice(0, 16)}`;
  }

  putBundle(bundle: string): Promise<void> {
    return this.storage.put(`${this.#root}/code/${versionOf(bundle)}`, gzipSync(bundle, { level: 1 }));
  }

  async getBundle(version: string): Promise<string> {
    const key = `${this.#root}/code/${version}`;
    const bytes = isVersion(version) ? await this.storage.get(key) : undefined;
    const remedy = "Start a worker on that code once, which stores it again.";
    if (bytes === undefined) {
      throw new RunError("storage_missing", `${key} is not in storage, which all workers must share. ${remedy}`);
    }
    const bundle = unzip(bytes);
    // The server's record comes first: whoever can change a stored bundle can change the record beside it.
    const record = (await this.deployment.published(version)) ?? (await this.getRecord(version));
    if (!matchesHash(bundle, version, record?.sha256)) {
      throw new RunError("storage_damaged", `${key} does not match its hash. ${remedy}`);
    }
    return bundle;
  }

  deleteBundle(version: string): Promise<void> {
    return this.storage.delete(`${this.#root}/code/${version}`);
  }

  /** Returns the versions whose bundles are stored, the most recently stored first. */
  async versions(): Promise<string[]> {
    const objects = [];
    for await (const object of this.storage.list(`${this.#root}/code/`)) objects.push(object);
    return objects
      .sort((a, b) => b.modifiedAt.getTime() - a.modifiedAt.getTime())
      .map(({ key }) => key.slice(key.lastIndexOf("/") + 1))
      .filter(isVersion);
  }

  putRecord(record: DeployRecord): Promise<void> {
    return this.storage.put(`${this.#root}/deploys/${record.version}`, Buffer.from(JSON.stringify(record)));
  }

  async getRecord(version: string): Promise<DeployRecord | undefined> {
    const key = `${this.#root}/deploys/${version}`;
    if (!isVersion(version)) return undefined;
    // A record from before encryption was required is as good as none, and its version's next worker writes it again.
    const bytes = await this.storage
      .get(key)
      .catch((error) =>
        RunError.is(error) && error.code === "encryption_required" ? undefined : Promise.reject(error),
      );
    try {
      return bytes && JSON.parse(Buffer.from(bytes).toString());
    } catch {
      throw new RunError("storage_damaged", `${key} is not JSON. Delete it.`);
    }
  }
}
