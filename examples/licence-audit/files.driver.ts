// All that touches the disk. A `*.driver.ts` file runs on the worker, and never in Temporal's workflow sandbox.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { defineTool, ToolError } from "perdure";
import { z } from "zod";
import { declaredLicence, packagesOf, parseJson } from "./lockfile.js";
import { renderReport } from "./report.js";
import { licensedSchema, type Package, packageSchema, reportSchema } from "./schemas.js";

export const listPackages = defineTool({
  id: "lockfile.list",
  description: "Lists the distinct packages of an npm lockfile.",
  inputSchema: z.object({ lockfile: z.string() }),
  outputSchema: z.array(packageSchema),
  idempotent: true,
  execute: async ({ input }) => {
    const path = resolve(input.lockfile);
    try {
      return packagesOf(parseJson(await readFile(path)), dirname(path));
    } catch (cause) {
      // A ToolError is final unless it says `retryable`. Any other error of an idempotent tool is retried.
      throw new ToolError({ code: "lockfile_invalid", message: `${path}: ${reasonOf(cause)}`, cause });
    }
  },
});

export const readLicence = defineTool({
  id: "licence.read",
  description: "Finds the licence that a package declares.",
  inputSchema: packageSchema,
  outputSchema: licensedSchema,
  idempotent: true,
  dispatch: "batch", // Hundreds of short calls share one activity, and each still has its own outcome.
  execute: async ({ input }) => {
    const licence = input.licence ?? (await installedLicence(input));
    if (/^SEE LICEN[CS]E IN /i.test(licence)) throw unreadable(`it only points at a file: "${licence}"`);
    return { name: input.name, version: input.version, licence };
  },
});

export const writeReport = defineTool({
  id: "report.write",
  description: "Writes the findings as Markdown.",
  inputSchema: reportSchema,
  outputSchema: z.object({ path: z.string() }),
  idempotent: true,
  mutates: ["file:report"],
  execute: async ({ input, artifact }) => {
    const path = resolve(input.report);
    try {
      if (path === resolve(input.lockfile)) throw new Error("the report would overwrite the lockfile");
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, renderReport(input));
    } catch (cause) {
      throw new ToolError({ code: "report_unwritable", message: `${path}: ${reasonOf(cause)}`, cause });
    }
    artifact({ type: "file", label: "Licence report", path, mime_type: "text/markdown" });
    return { path };
  },
});

/** Old lockfiles record no licences, and new ones miss the old ways to declare one. */
async function installedLicence({ folder, version }: Package): Promise<string> {
  const manifest = await readFile(join(folder, "package.json"))
    .then(parseJson)
    .catch((error) => {
      throw unreadable(`the lockfile gives no licence, and its package.json cannot be read: ${reasonOf(error)}`);
    });
  // A licence can change between versions. In an old lockfile, `version` may be a Git URL, which we cannot compare.
  if (/^\d/.test(version) && manifest.version !== version) {
    throw unreadable(`the lockfile gives no licence, and the installed version is ${manifest.version}`);
  }
  const licence = declaredLicence(manifest);
  if (!licence) throw unreadable("its package.json declares no licence");
  return licence;
}

function unreadable(message: string): ToolError {
  return new ToolError({ code: "licence_unreadable", message });
}

function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return "code" in error && error.code === "ENOENT" ? "no such file" : error.message;
}
