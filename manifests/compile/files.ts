import type { Schema } from "../../contracts/schema.js";
import type { DriverCard } from "../../definition/driver.js";
import type { Step } from "../../definition/kinds/index.js";
import type { Bindings, Selector } from "../../definition/step.js";
import type { Tool } from "../../definition/tool.js";
import type { CompileContext } from "./context.js";
import { standardSchema } from "./json-schema.js";
import type { Manifest, ManifestFiles } from "./manifest.js";

/** The input field that holds a run's scratch folder (AIP-16). */
export const FS_ROOT = "_workflowFsRoot";

const STAGE = "files:stage";
export const SYNC = "files:sync";

export interface FilesRequest {
  files: ManifestFiles;
  runId: string;
  workflowId: string;
  /** Default: the worker's folder. */
  workspace?: string;
  /** The run's scratch folder, once `stageFiles` has made it. */
  root?: string;
}

const request = standardSchema({ type: "object" }) as Schema<FilesRequest>;

const fileTool = (id: string, description: string): Tool<typeof request> => ({
  id: `perdure.files.${id}`,
  description,
  inputSchema: request,
  outputSchema: standardSchema({}),
  idempotent: true,
  timeoutMs: 600_000,
});

export const stageFiles = fileTool("stage", "Copies a run's input files into a scratch folder of its own");
export const syncFiles = fileTool("sync", "Copies a run's output files into the workspace");
export const removeScratch = fileTool("remove", "Removes a run's scratch folder");

export const filesCard: DriverCard = {
  id: "perdure.files",
  kind: "builtin",
  implements: [stageFiles, syncFiles, removeScratch].map(({ id }) => ({ tool: id })),
};

export function hasFiles({ inputsFiles, outputsFiles }: Pick<Manifest, "inputsFiles" | "outputsFiles">): boolean {
  return Object.keys({ ...inputsFiles, ...outputsFiles }).length > 0;
}

export function scratchRoot(b: Bindings): string | undefined {
  return b.steps[STAGE] as string | undefined;
}

/**
 * Adds AIP-16's file steps around a manifest's own: input files are copied into a scratch folder first, and at the end
 * output files are copied to the workspace and the folder is removed. `steps` must end by routing to `SYNC`.
 */
export function withFiles({ manifest, driver }: CompileContext, steps: readonly Step[]): Step[] {
  const call = (id: string, tool: Tool, files: ManifestFiles = {}): Step => {
    const input: Selector<FilesRequest> = (b) => ({
      files,
      runId: b.run.id,
      workflowId: manifest.id,
      workspace: b.run.cwd,
      root: scratchRoot(b),
    });
    return { kind: "tool", id, tool, candidates: [driver(filesCard)], input };
  };
  return [
    { ...call(STAGE, stageFiles, manifest.inputsFiles), compensate: call("files:discard", removeScratch) },
    ...steps,
    call(SYNC, syncFiles, manifest.outputsFiles),
    call("files:remove", removeScratch),
  ];
}
