import { fileURLToPath } from "node:url";
import type { JsonObject } from "../../contracts/json.js";
import { findConfigFile, loadConfig } from "../../worker/config.js";
import { type Connected, withClientOf } from "../connect.js";
import { createWorkerOn, withServer } from "../server.js";

const STAGES_FILE = fileURLToPath(new URL("./stages/workflow.js", import.meta.url));

/** Once the client has left, calls in flight get this long to finish. The SDK's client waits 4 s before it kills. */
const GRACE_MS = 2_000;

/** The clients that the MCP tools use. */
export interface McpRuntime {
  /** The client of the project's task queue. */
  project: Connected;
  /**
   * The client of a second task queue, for the `stages` workflow. A deploy replaces all the workflows of its queue, so
   * on one queue `perdure mcp` and the project's other workers would remove each other's workflows.
   */
  stages: Connected;
  /** The workflows of the paths. Absent with no paths, when the project's queue is left to other workers. */
  served?: readonly string[];
  /** The JSON Schemas of their inputs, by id. */
  inputSchemas: ReadonlyMap<string, JsonObject>;
}

/** Starts a server if none is configured, and the workers, for as long as `use` takes. */
export async function withRuntime(
  paths: readonly string[],
  use: (runtime: McpRuntime) => Promise<void>,
): Promise<void> {
  // With no config file here, the worker uses the config in a folder that `perdure build` made.
  const config = findConfigFile() === undefined ? undefined : await loadConfig();
  await withServer(async (server) => {
    const stagesServer = { ...server, taskQueue: `${server.taskQueue}-stages` };
    const options = { config, schedules: false, promote: true, shutdownGraceTime: GRACE_MS };

    const withStages = async (serving: Pick<McpRuntime, "served" | "inputSchemas">): Promise<void> =>
      (await createWorkerOn(stagesServer, { ...options, paths: [STAGES_FILE] })).runUntil(() =>
        withClientOf(server, config ?? {}, (project) =>
          withClientOf(stagesServer, config ?? {}, (stages) => use({ project, stages, ...serving })),
        ),
      );
    if (paths.length === 0) return withStages({ inputSchemas: new Map() });
    const worker = await createWorkerOn(server, { ...options, paths });
    const inputSchemas = new Map(Object.entries(worker.describeInputs()));
    return worker.runUntil(() => withStages({ served: worker.workflows, inputSchemas }));
  });
}
