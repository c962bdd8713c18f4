import { fileURLToPath } from "node:url";
import { findConfigFile, loadConfig } from "../../worker/config.js";
import type { Worker } from "../../worker/create-worker.js";
import { type Connected, withClientOf } from "../connect.js";
import { withServer } from "../server.js";

const STAGES_FILE = fileURLToPath(new URL("./stages/workflow.js", import.meta.url));

/** Once the client has left, calls in flight get this long to finish. The SDK's client waits 4 s before it kills. */
const GRACE_MS = 2_000;

/** What the tools work with. */
export interface Runtime {
  /** On the project's task queue. */
  project: Connected;
  /**
   * On a task queue beside it. A deploy replaces all the workflows of its queue, so on one queue `perdure mcp` and
   * the project's other workers would take workflows away from each other.
   */
  stages: Connected;
  /** The workflows of the paths. Absent with no paths, when the project's queue is left to other workers. */
  served?: readonly string[];
}

/** Starts a server if none is configured, and the workers, for as long as `use` takes. */
export async function withRuntime(paths: readonly string[], use: (runtime: Runtime) => Promise<void>): Promise<void> {
  // Without a file here, a folder that `perdure build` made brings its own.
  const config = findConfigFile() === undefined ? undefined : await loadConfig();
  await withServer(async (server) => {
    const { createWorker } = await import("../../worker/create-worker.js");
    const { connectionOptions: connection, namespace, home } = server;
    const beside = { ...server, taskQueue: `${server.taskQueue}-stages` };
    const serve = (paths: readonly string[], taskQueue: string): Promise<Worker> =>
      createWorker({
        schedules: false,
        paths,
        taskQueue,
        connection,
        namespace,
        home,
        config,
        promote: true,
        shutdownGraceTime: GRACE_MS,
      });

    const withStages = async (served?: readonly string[]): Promise<void> =>
      (await serve([STAGES_FILE], beside.taskQueue)).runUntil(() =>
        withClientOf(server, config ?? {}, (project) =>
          withClientOf(beside, config ?? {}, (stages) => use({ project, stages, served })),
        ),
      );
    if (paths.length === 0) return withStages();
    const worker = await serve(paths, server.taskQueue);
    return worker.runUntil(() => withStages(worker.workflows));
  });
}
