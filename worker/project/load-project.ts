import { zodConverters } from "../../activities/zod-converters.js";
import { ProjectError } from "../../contracts/errors.js";
import { describeValue, listChoices } from "../../contracts/text.js";
import { checkWorkflow, invalidWorkflow, warningsOf } from "../../definition/check-workflow.js";
import { collectDrivers, type Driver, driverKinds } from "../../definition/driver.js";
import { type ExecutableTool, hasExecute } from "../../definition/tool.js";
import { isWorkflow, type Workflow } from "../../definition/workflow.js";
import { compileManifests } from "../../manifests/compile/index.js";
import type { ManifestSet } from "../../manifests/compile/manifest.js";
import { filesDriver, linkManifests, type ManifestSchedule, readManifests } from "../../manifests/index.js";
import { checkDriverFile } from "./check-driver-file.js";
import { asDriver, exportsOf, findDrivers, isDriver } from "./find-definitions.js";
import { findFiles, isDriverFile, isModuleFile } from "./find-files.js";
import { ModuleLoader, type SourceModule } from "./module-loader.js";
import { showFile } from "./show-file.js";

export interface ProjectWorkflow {
  workflow: Workflow;
  file: string;
  /** The name under which `file` exports it. A manifest has none. */
  exportName?: string;
}

export interface Project {
  workflows: ProjectWorkflow[];
  drivers: Map<string, Driver>;
  /** Every file of the user's that was read: those that `paths` named, and those that they import. */
  files: string[];
  /** The files that `paths` named. */
  entries: string[];
  modules: ReadonlyMap<string, SourceModule>;
  /** The checked manifests as JSON, which the workflow bundle compiles into workflows. */
  manifests: ManifestSet;
  schedules: ManifestSchedule[];
  /** Probable mistakes, which stop nothing from running. */
  warnings: string[];
}

/** Returns the tool whose own driver this is, if it is one. */
function ownerOf({ id, implementations }: Driver): ExecutableTool | undefined {
  const tool = implementations[0]?.tool;
  return hasExecute(tool) && tool.id === id && tool.execute === implementations[0]?.execute ? tool : undefined;
}

/**
 * Whether two drivers with one id are the same. A tool with `execute` gets a new driver each time that it is found,
 * and so does a copy such as `{ ...tool, timeoutMs }`. Those are compared by the fields that a worker uses.
 */
function isSameDriver(a: Driver, b: Driver): boolean {
  const [first, second] = [ownerOf(a), ownerOf(b)];
  const usedByWorker = ["execute", "inputSchema", "outputSchema", "limits"] as const;
  return first && second ? usedByWorker.every((field) => first[field] === second[field]) : a === b;
}

function addDriver(drivers: Map<string, Driver>, driverFiles: Map<string, string>, driver: Driver, file: string): void {
  const problem = (text: string): ProjectError => new ProjectError(`${showFile(file)}: ${text}`);
  if (!isDriver(driver) || !Array.isArray(driver.implements) || !Array.isArray(driver.implementations)) {
    throw problem("a driver needs an `id`, and the arrays `implements` and `implementations`.");
  }
  if (!driverKinds.includes(driver.kind)) {
    throw problem(
      `the kind of driver "${driver.id}" is ${describeValue(driver.kind)}. Kinds: ${listChoices(driverKinds)}.`,
    );
  }
  const other = drivers.get(driver.id);
  if (other !== undefined) {
    if (isSameDriver(other, driver)) return;
    const otherFile = driverFiles.get(driver.id) ?? file;
    const where = otherFile === file ? "" : ` The other comes from ${showFile(otherFile)}.`;
    const own = ownerOf(driver) || ownerOf(other) ? " A tool with `execute` is a driver, with the tool's id." : "";
    throw problem(`two drivers have the id "${driver.id}".${own}${where} Rename one, or define it once and import it.`);
  }
  drivers.set(driver.id, driver);
  driverFiles.set(driver.id, file);
}

function addWorkflow(workflows: ProjectWorkflow[], found: ProjectWorkflow): void {
  const { workflow, file } = found;
  if (workflows.some((known) => known.workflow === workflow)) return;
  if (isDriverFile(file)) {
    throw new ProjectError(
      `${showFile(file)} exports the workflow "${workflow.id}", but a *.driver file never enters the workflow ` +
        "sandbox. Move the workflow to a file with another name.",
    );
  }
  const other = workflows.find((known) => known.workflow.id.toWellFormed() === workflow.id.toWellFormed());
  if (other !== undefined) {
    throw new ProjectError(
      `duplicate workflow id "${workflow.id}": the export '${other.exportName}' of ${showFile(other.file)}, and the ` +
        `export '${found.exportName}' of ${showFile(file)}. Give one of them another id.`,
    );
  }
  const problems = checkWorkflow(workflow);
  if (problems.length > 0) {
    throw new ProjectError(`${showFile(file)}, the export '${found.exportName}': ${invalidWorkflow(problems).reason}`);
  }
  workflows.push(found);
}

async function load(paths: readonly string[]): Promise<Project> {
  const entries = findFiles(paths);
  const loader = new ModuleLoader();
  const workflows: ProjectWorkflow[] = [];
  const drivers = new Map<string, Driver>();
  const driverFiles = new Map<string, string>();

  const sources = await readManifests(
    entries.filter((file) => !isModuleFile(file)),
    showFile,
  );
  const modules = new Set([...entries, ...sources.flatMap(({ entry }) => entry ?? [])].filter(isModuleFile));

  for (const file of modules) {
    const { loaded, drivers: defined } = await collectDrivers(() => loader.load(file));
    const exported = exportsOf(loaded);
    // Node evaluates a package only once, so a reload sees none of its `defineDriver` calls. Its exports are searched.
    const packaged = [...loader.packages.values()].flatMap((exports) =>
      Object.values(exports ?? {}).flatMap((value) => asDriver(value) ?? []),
    );
    for (const driver of [...defined, ...findDrivers(exported), ...packaged])
      addDriver(drivers, driverFiles, driver, file);
    for (const [exportName, workflow] of exported) {
      if (isWorkflow(workflow)) addWorkflow(workflows, { workflow, file, exportName });
    }
  }

  for (const module of loader.modules.values()) if (isDriverFile(module.file)) checkDriverFile(module, drivers);

  const exported = workflows.map(({ workflow }) => workflow);
  const linked = linkManifests(sources, { workflows: exported, drivers: drivers.values(), zodConverters });
  if (sources.length > 0) drivers.set(filesDriver.id, filesDriver);
  for (const [index, workflow] of compileManifests(linked.manifests, { workflows: exported, drivers }).entries()) {
    workflows.push({ workflow, file: sources[index]?.file ?? "" });
  }

  const files = [...new Set([...entries, ...loader.modules.keys()])];
  const warnings = workflows.flatMap(({ workflow, file }) =>
    warningsOf(workflow).map((warning) => `${showFile(file)}, the workflow "${workflow.id}": ${warning}`),
  );
  warnings.push(...linked.warnings);
  return { workflows, drivers, files, entries, modules: loader.modules, ...linked, warnings };
}

let previous: Promise<unknown> = Promise.resolve();

/** Evaluates the files afresh, and returns the workflows and drivers that they define. */
export function loadProject(paths: readonly string[]): Promise<Project> {
  // Projects load one at a time, since `collectDrivers` listens on the global object.
  const project = previous.then(() => load(paths));
  previous = project.catch(() => undefined);
  return project;
}
