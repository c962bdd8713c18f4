import { type Command, Option } from "commander";
import { listChoices } from "../../contracts/text.js";
import type { TelemetryOptions } from "../../worker/telemetry/options.js";
import { exitCodeOfStop, interruption, whenAborted } from "../interrupt.js";
import { note } from "../print.js";
import { createWorkerOn, withServer } from "../server.js";

export default function worker(command: Command): void {
  command
    .summary("serve workflows and drivers")
    .description("Serve workflows and drivers. On SIGTERM it takes no more work, and lets calls in flight finish.")
    .argument("<paths...>", "files or folders that export workflows and drivers")
    .addOption(new Option("--metrics <[address:]port>", "serve Prometheus metrics at /metrics").env("PERDURE_METRICS"))
    .addOption(new Option("--health <[address:]port>", "serve /livez and /readyz").env("PERDURE_HEALTH"))
    .addOption(
      new Option("--log-format <format>", "text, or json for an object on each line").env("PERDURE_LOG_FORMAT"),
    )
    .action((paths, flags) =>
      withServer(async (server) => {
        const { address, namespace, taskQueue } = server;
        const { logLine } = await import("../../worker/telemetry/log-line.js");
        // A variable that is set to nothing counts as unset.
        const telemetry: TelemetryOptions = Object.fromEntries(
          Object.entries(flags).filter(([, value]) => value !== ""),
        );
        const say = (message: string): void =>
          note(telemetry.logFormat === "json" ? logLine("json", { level: "INFO", message }).trimEnd() : message);
        const stopped = interruption();
        const worker = await createWorkerOn(server, { paths, telemetry });
        await worker.runUntil(async () => {
          const served = worker.workflows.length > 0 ? listChoices(worker.workflows) : "drivers";
          say(`Serving ${served} on the task queue "${taskQueue}" of "${namespace}" at ${address}`);
          await whenAborted(stopped);
          say("Draining: calls in flight may finish. A second signal stops at once.");
        });
        say("Stopped.");
        process.exitCode = exitCodeOfStop(stopped);
      }),
    );
}
