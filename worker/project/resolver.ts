import { existsSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { createJiti, type Jiti } from "jiti";
import { isModuleFile } from "./find-files.js";
import { isInstalledFile, isPackage, isPerdureFile, perdureEntries } from "./package-files.js";

function nearestTsconfig(folder: string): string | false {
  const file = join(folder, "tsconfig.json");
  if (existsSync(file)) return file;
  return dirname(folder) !== folder && nearestTsconfig(dirname(folder));
}

export const isPath = (specifier: string): boolean => specifier.startsWith(".") || isAbsolute(specifier);

/** Whether an import leads to more of the user's own code, as opposed to an installed package. */
export function isOwnImport(specifier: string, file: string): boolean {
  const isSource = isModuleFile(file) || file.endsWith(".json");
  return isSource && !isPerdureFile(file) && (isPath(specifier) || !isInstalledFile(file));
}

/**
 * Resolves imports as TypeScript does, with two exceptions. `perdure` is always the copy that is running, and a project
 * that has not installed `zod` gets Perdure's.
 */
export class Resolver {
  readonly #entries = perdureEntries();
  readonly #byFolder = new Map<string, Jiti>();

  /** Returns the jiti instance of a file's folder, which follows the `paths` of the nearest tsconfig.json. */
  requireFor(file: string): Jiti {
    const folder = dirname(file);
    const jiti =
      this.#byFolder.get(folder) ??
      createJiti(file, { alias: this.#entries, moduleCache: false, tsconfigPaths: nearestTsconfig(folder) });
    this.#byFolder.set(folder, jiti);
    return jiti;
  }

  resolve(specifier: string, importer: string): string | undefined {
    if (isPackage(specifier, "perdure")) return this.#entries[specifier];
    const url =
      this.requireFor(importer).esmResolve(specifier, { try: true }) ??
      (isPackage(specifier, "zod") ? createJiti(import.meta.url).esmResolve(specifier, { try: true }) : undefined);
    if (url === undefined) return undefined;
    const file = url.startsWith("file:") ? fileURLToPath(url) : url;
    return existsSync(file) ? realpathSync(file) : undefined;
  }
}
