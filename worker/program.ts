import { resolve } from "node:path";
import { ProjectError } from "../contracts/errors.js";
import { listChoices } from "../contracts/text.js";
import { readBuiltFolder } from "./build/built-folder.js";
import { bundleProject, type ProjectBundlerOptions } from "./bundle/bundle-project.js";
import type { Config } from "./config.js";
import { describeInputs, type InputSchemas } from "./project/describe-inputs.js";
import { isBuiltFolder } from "./project/find-files.js";
import { loadProject, type Project } from "./project/load-project.js";

/** What a worker serves, whether it came from sources or from `perdure build`. */
export interface Program extends Pick<Project, "drivers" | "files" | "schedules" | "warnings"> {
  workflows: string[];
  /** Returns the JSON Schema of each workflow's input, by id, where it has one. */
  describeInputs(): InputSchemas;
  /** Absent when there are only drivers. */
  bundle?: string;
  /** The config that was built with it. */
  config?: Config;
}

export const noWorkflowFound = (paths: readonly string[], more = ""): ProjectError =>
  new ProjectError(
    `no workflow found in ${listChoices(paths)}. Export one, as in \`export default defineWorkflow({ id, steps })\`.${more}`,
  );

export async function loadProgram(
  paths: readonly string[],
  options: ProjectBundlerOptions,
  home: string,
): Promise<Program> {
  const built = Array.isArray(paths) ? paths.find(isBuiltFolder) : undefined;
  if (built !== undefined) {
    if (paths.length > 1)
      throw new ProjectError(`${built} is a build, which is served alone. Build the others into it.`);
    return readBuiltFolder(resolve(built));
  }
  const project = await loadProject(paths);
  const workflows = project.workflows.map(({ workflow }) => workflow.id);
  if (workflows.length === 0 && project.drivers.size === 0) throw noWorkflowFound(paths);
  const bundle = workflows.length === 0 ? undefined : await bundleProject(project, options, home);
  return { ...project, workflows, bundle, describeInputs: () => describeInputs(project) };
}
