import { bundleProject } from "../bundle/bundle-project.js";
import { loadProject } from "./load-project.js";
import { showFile } from "./show-file.js";

export interface CheckedProject {
  workflows: { id: string; file: string }[];
  warnings: string[];
}

/** Loads a project as a worker would, with no server, and throws what would stop that worker. */
export async function checkProject(paths: readonly string[], home: string): Promise<CheckedProject> {
  const project = await loadProject(paths);
  // Manifests are only data, so bundling can fail only if a module exports a workflow.
  if (project.workflows.some(({ exportName }) => exportName !== undefined)) await bundleProject(project, {}, home);
  const workflows = project.workflows.map(({ workflow, file }) => ({ id: workflow.id, file: showFile(file) }));
  return { workflows, warnings: project.warnings };
}
