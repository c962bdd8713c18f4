import { realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { checkReferences } from "./check-references.js";
import { checkRoutes } from "./check-routes.js";
import { parseFrontMatter } from "./front-matter.js";
import { type LoadedManifest, manifestRule } from "./manifest-rule.js";
import { ProblemReport } from "./problems.js";
import { readText } from "./read-text.js";
import { applyRule } from "./rules.js";

/** A manifest after every check that needs nothing but its own file. `linkManifests` makes the others. */
export interface ManifestSource {
  file: string;
  /** The module that `entry` names, if it exists. */
  entry?: string;
  /** Faulty fields are left out, so this matches its type only if `report` has no errors. */
  manifest?: LoadedManifest;
  report: ProblemReport;
}

/** `showFile` returns the name by which problems refer to a file. */
export async function readManifests(
  files: readonly string[],
  showFile: (file: string) => string,
): Promise<ManifestSource[]> {
  const sources: ManifestSource[] = [];
  for (const file of files) sources.push(await readManifest(resolve(file), showFile(file)));
  return sources;
}

async function readManifest(file: string, shown: string): Promise<ManifestSource> {
  const report = new ProblemReport(shown);
  const text = await readText(file, report);
  const data = text === undefined ? undefined : parseFrontMatter(text, report);
  const manifest =
    data === undefined ? undefined : (applyRule(manifestRule, data, report) as LoadedManifest | undefined);
  if (manifest === undefined) return { file, report };

  checkRoutes(manifest, report);
  checkReferences(manifest, report);
  const entry = manifest.entry && resolve(dirname(file), manifest.entry);
  return { file, entry: entry && (await realpath(entry).catch(() => undefined)), manifest, report };
}
