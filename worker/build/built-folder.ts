import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { ProjectError } from "../../contracts/errors.js";
import { filesDriver, type ManifestSchedule } from "../../manifests/index.js";
import { loadConfig } from "../config.js";
import { matchesHash } from "../deploys/bundle-store.js";
import type { Program } from "../program.js";
import type { InputSchemas } from "../project/describe-inputs.js";
import { BUILD_SUMMARY_FILE } from "../project/find-files.js";
import { loadProject } from "../project/load-project.js";
import { showFile } from "../project/show-file.js";
import { perdureVersion } from "../version.js";

export const builtFiles = {
  summary: BUILD_SUMMARY_FILE,
  bundle: "workflows.bundle",
  drivers: "drivers.mjs",
  config: "perdure.config.mjs",
} as const;

export interface BuildSummary {
  v: 1;
  perdureVersion: string;
  /** Absent when there are only drivers. */
  version?: string;
  /** The whole hash of the bundle. The earliest builds have none. */
  sha256?: string;
  workflows: string[];
  /** The earliest builds have none. */
  inputSchemas?: InputSchemas;
  drivers: string[];
  /** The packages that the drivers and the config import, which must be installed beside the folder. */
  packages: string[];
  /** The schedules of its manifests. */
  schedules: ManifestSchedule[];
}

/** Reads a folder that `perdure build` wrote, and refuses one that is incomplete, altered or from a newer Perdure. */
export async function readBuiltFolder(folder: string): Promise<Program> {
  const broken = (what: string): ProjectError =>
    new ProjectError(`${showFile(folder)} is not a whole build: ${what}. Run \`perdure build\` again.`);
  const read = (name: string): Promise<string> =>
    readFile(join(folder, name), "utf8").catch(() => Promise.reject(broken(`${name} cannot be read`)));

  const summary: BuildSummary = await read(builtFiles.summary)
    .then(JSON.parse)
    .catch(() => Promise.reject(broken(`${builtFiles.summary} is not JSON`)));
  if (summary?.v !== 1 || summary.perdureVersion.localeCompare(perdureVersion, "en", { numeric: true }) > 0) {
    throw new ProjectError(
      `${showFile(folder)} was built by Perdure ${summary?.perdureVersion}, and this is ${perdureVersion}. Upgrade it.`,
    );
  }
  const bundle = summary.version === undefined ? undefined : await read(builtFiles.bundle);
  if (bundle !== undefined && !matchesHash(bundle, summary.version, summary.sha256)) {
    throw broken(`${builtFiles.bundle} has changed`);
  }
  const { drivers, files } = await loadProject([join(folder, builtFiles.drivers)]);
  // Manifests use this driver. It is Perdure's own, so none of the user's modules exports it.
  if (summary.drivers.includes(filesDriver.id)) drivers.set(filesDriver.id, filesDriver);
  const { workflows, schedules, inputSchemas = {} } = summary;
  const config = await loadConfig({ cwd: folder });
  return { workflows, describeInputs: () => inputSchemas, schedules, warnings: [], drivers, files, bundle, config };
}
