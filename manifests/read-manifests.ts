import { readFile, realpath, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { messageOf } from "../contracts/errors.js";
import { checkReferences } from "./check-references.js";
import { checkRoutes } from "./check-routes.js";
import { decodeText } from "./decode-text.js";
import { parseFrontMatter } from "./front-matter.js";
import { type LoadedManifest, manifestRule } from "./manifest-rule.js";
import { ProblemReport } from "./problems.js";
import { applyRule } from "./rules.js";

const MAX_FILE_KIB = 512;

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

/** Returns a manifest's text, with LF line ends and no byte-order mark. */
async function readText(file: string, report: ProblemReport): Promise<string | undefined> {
  let bytes: Buffer;
  try {
    const found = await stat(file);
    if (!found.isFile()) return report.error([], "this is not a file");
    if (found.size > MAX_FILE_KIB * 1024) return report.error([], `a manifest may be at most ${MAX_FILE_KIB} KiB`);
    bytes = await readFile(file);
  } catch (error) {
    return report.error([], `the file cannot be read: ${messageOf(error)}`);
  }

  const { text, encoding, invalidAt } = decodeText(bytes);
  // A UTF-16 manifest is read in spite of a stray byte, such as a line end that a shell appended.
  if (invalidAt === undefined || encoding !== "utf-8") return text.replace(/\r\n?/g, "\n");
  return report.error([], "this character is not UTF-8. Save the file as UTF-8", invalidAt);
}
