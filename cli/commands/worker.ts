import type { Command } from "commander";
import { listChoices } from "../../contracts/text.js";
import { exitCodeOfStop, interruption, whenAborted } from "../interrupt.js";
import { note } from "../print.js";
import { withServer } from "../server.js";

export default function worker(command: Command): void {
  command
    .summary("serve workflows and drivers")
    .description("Serve workflows and drivers. On SIGTERM it takes no more work, and lets calls in flight finish.")
    .argument("<paths...>", "files or folders that export workflows and drivers")
    .action((paths: string[]) =>
      withServer(async ({ connectionOptions: connection, address, namespace, taskQueue, home }) => {
        const { createWorker } = await import("../../worker/create-worker.js");
        const stopped = interruption();
        const worker = await createWorker({ paths, connection, namespace, taskQueue, home });
        await worker.runUntil(async () => {
          const served = worker.workflows.length > 0 ? listChoices(worker.workflows) : "drivers";
          note(`Serving ${served} on the task queue "${taskQueue}" of "${namespace}" at ${address}`);
          await whenAborted(stopped);
          note("Draining: calls in flight may finish. A second signal stops at once.");
        });
        note("Stopped.");
        process.exitCode = exitCodeOfStop(stopped);
      }),
    );
}
