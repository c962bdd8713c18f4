import { existsSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** The compiled code of the copy of Perdure that is running. */
export const distFolder: string = fileURLToPath(new URL("../..", import.meta.url));

export const isPerdureFile = (file: string): boolean => file.startsWith(distFolder);

export const isInstalledFile = (file: string): boolean => file.split(sep).includes("node_modules");

export const isPackage = (specifier: string, name: string): boolean =>
  specifier === name || specifier.startsWith(`${name}/`);

/** Returns the file of each entry point, such as `perdure/client`, in the copy of Perdure that is running. */
export function perdureEntries(): Record<string, string> {
  const root = join(distFolder, "..");
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const entries: Record<string, string> = {};
  for (const [subpath, target] of Object.entries<{ default?: string }>(manifest.exports)) {
    const file = target.default && join(root, target.default);
    if (file && existsSync(file)) entries[`perdure${subpath.slice(1)}`] = file;
  }
  return entries;
}
