import { RunError } from "../../contracts/errors.js";
import type { Workflow } from "../../definition/workflow.js";
import { quoted, suggest } from "../../manifests/problems.js";
import { loadProject } from "./load-project.js";

/** Loads files and folders as a worker would, and returns one of their workflows, such as a manifest's. */
export async function loadWorkflow(id: string, paths: readonly string[]): Promise<Workflow> {
  const workflows = new Map((await loadProject(paths)).workflows.map(({ workflow }) => [workflow.id, workflow]));
  const workflow = workflows.get(id);
  if (workflow !== undefined) return workflow;
  throw new RunError(
    "unknown_workflow",
    `no workflow has the id ${quoted(id)}. ${suggest(id, workflows.keys(), "Loaded")}`,
  );
}
