// npm's formats: lockfile versions 1 to 3, and the ways in which packages have declared a licence.
import { resolve } from "node:path";
import { z } from "zod";
import type { Package } from "./schemas.js";

const entrySchema = z.looseObject({
  name: z.string().optional(),
  version: z.string().default(""),
  link: z.boolean().optional(),
});

const treeSchema = z.record(z.string(), entrySchema);

type Entry = z.infer<typeof entrySchema>;

/** Reads a JSON object as editors save it: in UTF-8 or UTF-16, with or without a byte-order mark. */
export function parseJson(bytes: Uint8Array): Record<string, unknown> {
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  if (/^<{7} /m.test(text)) throw new Error("it has a merge conflict, which `npm install` resolves");
  try {
    return Object(JSON.parse(text));
  } catch (cause) {
    const position = /at position (\d+)/.exec(String(cause))?.[1];
    const where = position ? ` on line ${text.slice(0, Number(position)).split("\n").length}` : "";
    throw new Error(`it is not valid JSON${where} (${cause})`, { cause });
  }
}

/** Each version of each package, once. The project itself, its workspaces and links to them are no packages. */
export function packagesOf(lockfile: Record<string, unknown>, project: string): Package[] {
  if (!("lockfileVersion" in lockfile)) {
    throw new Error("it is not an npm lockfile. `npm install --package-lock-only` writes one");
  }
  const entries = lockfile.packages
    ? Object.entries(parseTree(lockfile.packages))
    : flattenVersion1(lockfile.dependencies);

  const packages = new Map<string, Package>();
  for (const [path, entry] of entries) {
    if (entry.link || !/(^|\/)node_modules\/|^\.\.\//.test(path)) continue;
    const name = entry.name ?? path.replace(/^.*node_modules\//, "");
    const id = `${name}@${entry.version}`;
    if (packages.get(id)?.licence) continue;
    const licence = declaredLicence(entry);
    packages.set(id, { name, version: entry.version, folder: resolve(project, path), ...(licence && { licence }) });
  }
  return [...packages.values()].sort((a, b) => a.name.localeCompare(b.name, "en"));
}

/** Version 1 nests its packages as node_modules does, and writes an alias or a link in `version`. */
function flattenVersion1(tree: unknown, parent = ""): [string, Entry][] {
  return Object.entries(parseTree(tree ?? {})).flatMap(([key, entry]) => {
    const path = `${parent}node_modules/${key}`;
    const [, name = key, version = entry.version] = /^npm:(.+)@(.+)$/.exec(entry.version) ?? [];
    const link = version.startsWith("file:") && !entry.integrity;
    return [[path, { ...entry, name, version, link }], ...flattenVersion1(entry.dependencies, `${path}/`)];
  });
}

function parseTree(tree: unknown): Record<string, Entry> {
  const { data, error } = treeSchema.safeParse(tree);
  if (error) throw new Error(`its packages are not as npm writes them: ${z.prettifyError(error)}`);
  return data;
}

/** Today `"license": "MIT"`. Once `{ "type": "MIT" }`, or a list to choose from under `licenses`. */
export function declaredLicence(manifest: Record<string, unknown>): string | undefined {
  const choices = [manifest.license || manifest.licenses]
    .flat()
    .map((choice): unknown => Object(choice).type ?? choice)
    .flatMap((choice) => (typeof choice === "string" && choice.trim() ? [choice.trim()] : []));
  return choices.length > 1 ? `(${choices.join(" OR ")})` : choices[0];
}
