import { existsSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** The compiled code of the copy of Perdure that is running. */
export const distFolder: string = fileURLToPath(new URL("../..", import.meta.url));

export const isPerdureFile = (file: string): boolean => file.startsWith(distFolder);

export const isInstalledFile = (file: string): boolean => file.split(sep).includes("node_modules");

export const isPackage = (specifier: string, name: string): boolean =>
  specifier === name || specifier.startsWith(`${name}/`);

/** `perdure`, `perdure/client` and the rest, each with its file in the running copy. */
export function perdureEntries(): Record<string, string> {
  const root = join(distFolder, "..");
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  return Object.fromEntries(
    Object.entries<{ default?: string }>(manifest.exports)
      .flatMap(([subpath, target]) =>
        target.default ? [[`perdure${subpath.slice(1)}`, join(root, target.default)]] : [],
      )
      .filter(([, file = ""]) => existsSync(file)),
  );
}
