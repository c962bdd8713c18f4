// A task queue has one current version, which takes every new run. So a second project that starts on the same queue, as
// two do by default on one server, takes the first one's new runs too, and has no workflow for them. To tell that from a
// deploy that drops a workflow, each version records its project. A run of another project's workflow then waits, with
// nothing recorded, until a worker of that project starts and makes its version current again.
import { readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { type Handler, handle } from "../../activities/handler.js";
import { findOwner } from "../../contracts/operations.js";
import { listChoices } from "../../contracts/text.js";
import { sha256 } from "../../storage/content.js";
import type { DeployRecord } from "../../storage/version-metadata.js";
import type { BundleStore } from "./bundle-store.js";
import type { Deployment } from "./deployment.js";

/** A version's record, and whether this worker's storage has it. */
export type KnownVersion = DeployRecord & { isStoredHere: boolean };

function packageNameIn(folder: string): unknown {
  try {
    return JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).name;
  } catch {
    return undefined;
  }
}

/** Names a path that a worker serves by its place in its package, so that each checkout gives the same name. */
export function sourceName(path: string): string {
  const full = resolve(path);
  for (let folder = full; ; folder = dirname(folder)) {
    const name = packageNameIn(folder);
    if (name || dirname(folder) === folder) return sha256(JSON.stringify([name, relative(folder, full)])).slice(0, 16);
  }
}

const overlap = (a: readonly string[], b: readonly string[]): boolean => a.some((each) => b.includes(each));

/**
 * Whether new code is a later version of `earlier`. Two of three signs must agree: the storage, a path, and a workflow.
 * So one deploy may rename every workflow, or move every file, or begin with empty storage.
 */
export function succeeds(fresh: Pick<DeployRecord, "workflows" | "tools" | "sources">, earlier: KnownVersion): boolean {
  // The earliest records have no paths, so their tools stand in.
  const hasSameSource = earlier.sources
    ? overlap(earlier.sources, fresh.sources ?? [])
    : earlier.tools.length === 0 || overlap(earlier.tools, fresh.tools);
  return [earlier.isStoredHere, hasSameSource, overlap(earlier.workflows, fresh.workflows)].filter(Boolean).length >= 2;
}

export const OWN_QUEUE_REMEDY = "Give each project a task queue of its own, with PERDURE_TASK_QUEUE.";

/** Returns the warning for a version of another project. The other files of a developer's own home get none. */
export function sharedQueueWarning(
  other: KnownVersion,
  { own, promote, deployment }: { own: DeployRecord; promote: boolean; deployment: Deployment },
): string | undefined {
  if (other.project === own.project || (promote && other.isStoredHere)) return undefined;
  return (
    `Another project uses the task queue "${deployment.taskQueue}": version ${other.version}, with the workflows ` +
    `${listChoices(other.workflows)}. New runs go to the project whose worker started last, and the other's wait. ` +
    OWN_QUEUE_REMEDY
  );
}

/** The projects that have deployed to a task queue. */
export class Projects {
  constructor(
    private readonly deployment: Deployment,
    private readonly store: BundleStore,
  ) {}

  /** Reads a version's record from storage, which is quick, or else from the server. */
  async find(version: string): Promise<KnownVersion | undefined> {
    const stored = await this.store.getRecord(version);
    const record = stored ?? (await this.deployment.published(version));
    return record && { ...record, isStoredHere: stored !== undefined };
  }

  /** Returns the latest version of a project, if it matches. The project that deployed last is tried first. */
  async findLatest(matches: (latest: KnownVersion) => boolean): Promise<KnownVersion | undefined> {
    const seen = new Set<string | undefined>();
    for (const version of (await this.deployment.describe()).deployed) {
      const record = await this.find(version);
      if (record === undefined || seen.has(record.project)) continue;
      if (matches(record)) return record;
      seen.add(record.project);
    }
    return undefined;
  }

  /** Returns the latest version of a project that has the workflow, other than the project of `version`. */
  async otherOwner(workflow: string, version: string): Promise<KnownVersion | undefined> {
    const own = await this.find(version);
    return own && this.findLatest(({ project, workflows }) => project !== own.project && workflows.includes(workflow));
  }

  /** The handler for the worker of a version. Without versioning, nothing is known of other projects. */
  ownerHandler(version: string | undefined): Handler {
    return handle(
      findOwner,
      async (workflow) => (version && (await this.otherOwner(workflow, version))?.version) ?? null,
    );
  }
}
