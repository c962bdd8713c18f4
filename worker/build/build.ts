import { existsSync, readdirSync, statSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ProjectError } from "../../contracts/errors.js";
import { defined } from "../../contracts/json.js";
import { sha256 } from "../../storage/content.js";
import { bundleProject } from "../bundle/bundle-project.js";
import { findConfigFile, loadConfig } from "../config.js";
import { versionOf } from "../deploys/bundle-store.js";
import { noWorkflowFound } from "../program.js";
import { describeInputs } from "../project/describe-inputs.js";
import { isBuiltFolder, isModuleFile } from "../project/find-files.js";
import { loadProject } from "../project/load-project.js";
import { showFile } from "../project/show-file.js";
import { perdureVersion } from "../version.js";
import { type BuildSummary, builtFiles } from "./built-folder.js";
import { bundleForNode } from "./bundle-for-node.js";

export interface BuildOptions {
  paths: readonly string[];
  out: string;
  home: string;
  /** Default: `perdure.config.ts` in the working folder, if there is one. */
  configFile?: string;
}

const text = JSON.stringify;

/** Returns the entry of drivers.mjs. It exports the modules in an array, where the loader finds drivers but no workflows. */
const driversEntry = (files: string[]): string =>
  `${files.map((file, index) => `import * as m${index} from ${text(file)};`).join("\n")}
export const modules = [${files.map((_, index) => `{ ...m${index} }`).join(", ")}];`;

/** Compiles a project into a folder that a worker serves with no sources beside it. */
export async function build({ paths, out, home, configFile }: BuildOptions): Promise<BuildSummary> {
  if (existsSync(out) && !isBuiltFolder(out) && (!statSync(out).isDirectory() || readdirSync(out).length > 0)) {
    throw new ProjectError(`${showFile(out)} holds something other than a build. Name a new or an empty folder.`);
  }
  // The config is loaded only so that a mistake in it fails the build, and not the worker.
  await loadConfig({ path: configFile });
  const project = await loadProject(paths);
  if (project.workflows.length === 0 && project.drivers.size === 0) throw noWorkflowFound(paths);

  const configPath = findConfigFile({ path: configFile });
  const [bundle, drivers, config] = await Promise.all([
    project.workflows.length === 0 ? undefined : bundleProject(project, {}, home),
    bundleForNode(driversEntry([...project.modules.keys()].filter(isModuleFile))),
    configPath === undefined ? undefined : bundleForNode(`export { default } from ${text(configPath)};`),
  ]);
  const summary: BuildSummary = defined({
    v: 1,
    perdureVersion,
    version: bundle && versionOf(bundle),
    sha256: bundle && sha256(bundle),
    workflows: project.workflows.map(({ workflow }) => workflow.id),
    inputSchemas: describeInputs(project),
    schedules: project.schedules,
    drivers: [...project.drivers.keys()],
    packages: [...new Set(["perdure", ...drivers.packages, ...(config?.packages ?? [])])].sort(),
  });

  await mkdir(out, { recursive: true });
  const contents = { summary: `${text(summary, null, 2)}\n`, bundle, drivers: drivers.code, config: config?.code };
  for (const [part, content] of Object.entries(contents)) {
    const file = join(out, builtFiles[part as keyof typeof contents]);
    await (content === undefined ? rm(file, { force: true }) : writeFile(file, content));
  }
  return summary;
}
