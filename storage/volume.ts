// An unmounted volume looks like a new one: an empty folder, or none. To take it for new would be to fail every run that
// reads a value, and to write new values where the volume will later hide them. So a folder that is in use is known by
// `tenants/`, which every worker has written as it started. Without that, the folder is away if anything says that it
// was in use: this process's memory, a note in the home, or what the current version's worker told the server.
import { mkdir, stat, writeFile } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import type { WorkflowService } from "@temporalio/client";
import { sha256 } from "./content.js";
import { TENANTS_AREA } from "./tenants.js";
import { readVersionMetadata } from "./version-metadata.js";

interface Queue {
  service: WorkflowService;
  namespace: string;
  taskQueue: string;
}

/** Returns `undefined` for a file that is not there. Any other error means that the folder cannot be reached. */
export async function ifPresent<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

/** Tells whether the folder that holds the storage is there, is away, or has yet to be used. */
export class Volume {
  /** What the server is told of the folder. One in the home has no name, so that deleting the home starts afresh. */
  readonly name: string | undefined;
  readonly #note: string;
  #wasSeen = false;
  #queue: Queue | undefined;

  /** Both paths are absolute. */
  constructor(
    readonly root: string,
    home: string,
  ) {
    this.name = (root + sep).startsWith(home + sep) ? undefined : sha256(root).slice(0, 32);
    this.#note = join(home, "volumes", sha256(root).slice(0, 32));
  }

  /** Has later checks also ask the server, which knows of workers on other machines. */
  askServerOf(queue: Queue): void {
    this.#queue = queue;
  }

  /** Returns whether the folder is in use, as opposed to new. Throws while it is away. */
  async check(): Promise<boolean> {
    const marker = join(this.root, TENANTS_AREA);
    if (await ifPresent(stat(marker))) this.#wasSeen = true;
    else if (this.#wasSeen || (await this.#isNoted()) || (await this.#isKnownToServer())) {
      throw new Error(
        `${this.root} has been in use, and its contents are gone. Mount its volume again. If it was emptied on ` +
          `purpose, create the folder ${marker}`,
      );
    } else return false;
    return true;
  }

  /** Notes in the home that the folder is in use, for processes that start later. A read-only home goes without. */
  async noteInUse(): Promise<void> {
    if (!(await this.check())) return;
    try {
      await mkdir(dirname(this.#note), { recursive: true });
      await writeFile(this.#note, `${this.root}\n`);
    } catch {}
  }

  #isNoted(): Promise<boolean> {
    return stat(this.#note).then(Boolean, () => false);
  }

  async #isKnownToServer(): Promise<boolean> {
    if (this.name === undefined || this.#queue === undefined) return false;
    const { service, namespace, taskQueue } = this.#queue;
    try {
      const { versioningInfo } = await service.describeTaskQueue({ namespace, taskQueue: { name: taskQueue } });
      const current = versioningInfo?.currentDeploymentVersion;
      return !!current && (await readVersionMetadata(service, namespace, current))?.volume === this.name;
    } catch {
      // The server has no versions, or this caller may not read them.
      return false;
    }
  }
}
