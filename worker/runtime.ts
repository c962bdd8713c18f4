import { DefaultLogger, type Logger, type LogLevel, Runtime } from "@temporalio/worker";
import { messageOf, ProjectError } from "../contracts/errors.js";
import { listChoices } from "../contracts/text.js";
import { isHarmlessWarning } from "../internals/temporal-messages.js";
import { sendWellFormedStrings } from "../internals/temporal-strings.js";
import { logLine } from "./telemetry/log-line.js";
import { readTelemetryOptions } from "./telemetry/options.js";

const LEVELS: readonly LogLevel[] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"];

/** Where the runtime that was installed here serves metrics. */
let metricsAddress: string | undefined;

/** Sets up Temporal's runtime with quiet logs, unless the program has set it up already, and returns its logger. */
export function installRuntime({ metrics, logFormat } = readTelemetryOptions()): Logger {
  const level = LEVELS.find((each) => each === (process.env.PERDURE_LOG_LEVEL || "warn").toUpperCase());
  if (level === undefined) {
    throw new ProjectError(`PERDURE_LOG_LEVEL must be one of: ${listChoices(LEVELS).toLowerCase()}.`);
  }
  sendWellFormedStrings();
  const verbose = LEVELS.indexOf(level) < LEVELS.indexOf("WARN");
  const logger = new DefaultLogger(level, (entry) => {
    if (verbose || !isHarmlessWarning(entry.message)) process.stderr.write(logLine(logFormat, entry));
  });
  try {
    const filter = { core: level, other: "ERROR" } as const;
    const exporter = metrics && { prometheus: { bindAddress: metrics.address } };
    Runtime.install({ logger, telemetryOptions: { logging: { filter, forward: {} }, metrics: exporter } });
    metricsAddress = metrics?.address;
  } catch (error) {
    const installed = error instanceof Error && error.name === "IllegalStateError";
    if (metrics !== undefined && !(installed && metrics.address === metricsAddress)) {
      const why = installed
        ? "Temporal's runtime is running already, and serves a process's metrics. Ask for them where it is first set up"
        : messageOf(error);
      throw new ProjectError(`cannot serve metrics at ${metrics.address}: ${why}.`);
    }
    if (!installed) throw error;
  }
  return Runtime.instance().logger;
}
