import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { ProjectError } from "../../contracts/errors.js";
import { showFile } from "./show-file.js";

const MODULE = /\.[cm]?[jt]s$/;
const SKIPPED_FILE = /\.(d|test|test-d|spec|config)\.[cm]?[jt]s$/;
const SKIPPED_FOLDERS = new Set(["node_modules", "dist", "test", "tests", "__tests__"]);

/** Where AIP-15 keeps manifests. */
const MANIFEST_FOLDER = ".workflows";

export const isModuleFile = (file: string): boolean => MODULE.test(file);

export const isDriverFile = (file: string): boolean => /\.driver\.[cm]?[jt]s$/.test(file);

const isManifestFile = (file: string): boolean => /(^|\.)WORKFLOW\.md$/i.test(basename(file));

export const BUILD_SUMMARY_FILE = "perdure-build.json";

export const isBuiltFolder = (path: unknown): boolean =>
  typeof path === "string" && existsSync(join(path, BUILD_SUMMARY_FILE));

function walk(folder: string, seen: Set<string>): string[] {
  if (seen.has(folder)) return [];
  seen.add(folder);
  return readdirSync(folder)
    .filter((name) => !name.startsWith(".") || name === MANIFEST_FOLDER)
    .sort()
    .flatMap((name) => {
      const path = join(folder, name);
      const stats = statSync(path, { throwIfNoEntry: false });
      if (stats?.isDirectory())
        return SKIPPED_FOLDERS.has(name) || isBuiltFolder(path) ? [] : walk(realpathSync(path), seen);
      const wanted = isManifestFile(name) || (isModuleFile(name) && !SKIPPED_FILE.test(name));
      return stats?.isFile() && wanted ? [realpathSync(path)] : [];
    });
}

/** Returns the real paths of the files that `paths` name, and of the modules and manifests in any folder among them. */
export function findFiles(paths: readonly string[]): string[] {
  if (!Array.isArray(paths) || paths.length === 0 || paths.some((path) => typeof path !== "string")) {
    throw new ProjectError('`paths` must list at least one file or folder, such as ["workflows"].');
  }
  const seen = new Set<string>();
  const files = paths.flatMap((given) => {
    const path = resolve(given);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats === undefined)
      throw new ProjectError(`${showFile(path)} does not exist. Name a workflow file or a folder.`);
    if (stats.isDirectory()) return walk(realpathSync(path), seen);
    if (isModuleFile(path) || /\.md$/i.test(path)) return [realpathSync(path)];
    throw new ProjectError(`${showFile(path)} is not a workflow file. Name a .ts, .js, .mjs or WORKFLOW.md file.`);
  });
  return [...new Set(files)];
}
