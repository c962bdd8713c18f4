import type { Logger } from "@temporalio/worker";
import { currentCall } from "../activities/heartbeats/event-loop.js";
import { Redactor } from "../activities/redactor.js";
import { messageOf } from "../contracts/errors.js";
import { clip } from "../contracts/text.js";
import { logLine } from "./telemetry/log-line.js";
import type { LogFormat } from "./telemetry/options.js";

const MESSAGE_BYTES = 4_000;

let logger: Pick<Logger, "error"> | undefined;

/** Anything can be thrown, and a handler of uncaught exceptions that throws ends the process. */
function describe(error: unknown): { message: string; frames: string } {
  try {
    const frames = error instanceof Error ? (String(error.stack).match(/\n +at .*/g) ?? []) : [];
    return { message: messageOf(error), frames: frames.join("") };
  } catch {
    return { message: "a value that cannot be shown", frames: "" };
  }
}

function report(error: unknown, did: string): void {
  const redactor = new Redactor();
  const call = currentCall();
  const { message, frames } = describe(error);
  const text = `${call?.options.name ?? "Code outside any call"} ${did}: ${clip(redactor.maskError(message), MESSAGE_BYTES)}`;
  logger?.error(`${text}${redactor.mask(frames)}`, call && { workflowId: call.origin.workflowId });
  call?.options.fail(text);
}

/**
 * From now on, a promise that is left rejected, or an exception that nothing catches, does not end the process, and
 * with it the calls of every other run. It is logged, and fails the call that it came from if that is still running.
 * The log goes to stderr, until the returned function is given a logger.
 */
export function catchStrayErrors(format: LogFormat): (to: Logger) => void {
  if (logger === undefined) {
    let rejections = 0;
    process.on("unhandledRejection", (error) => {
      rejections++;
      report(error, "left a promise rejected");
    });
    process.on("uncaughtException", (error, origin) => {
      if (origin === "uncaughtException") return report(error, "threw where nothing could catch it");
      // Under `--unhandled-rejections=strict`, the other event follows at once. If it does not, the program's own top
      // level has failed, as it does when `createWorker` rejects, and there is nothing to go on with.
      const before = rejections;
      process.nextTick(() => {
        if (rejections > before) return;
        report(error, "failed");
        process.exit(1);
      });
    });
  }
  logger ??= { error: (message, meta) => process.stderr.write(logLine(format, { level: "ERROR", message, meta })) };
  return (to) => {
    logger = to;
  };
}
