import { exitCodes } from "./exit.js";

/** Under npm, one Ctrl-C arrives twice: from the terminal and from npm. Signals within this time count as one. */
const DUPLICATE_SIGNAL_MS = 500;

/** Aborts at SIGINT or SIGTERM, with the signal's name as its reason. A second signal ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    process.on(name, () => {
      firstAt ??= Date.now();
      if (Date.now() - firstAt > DUPLICATE_SIGNAL_MS) process.exit(exitCodes.interrupted);
      controller.abort(name);
    });
  }
  return controller.signal;
}

export const whenAborted = (signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));

/** For a command that serves until it is told to stop: SIGTERM is the orderly way, and Ctrl-C an interruption. */
export const exitCodeOfStop = ({ reason }: AbortSignal): number =>
  reason === "SIGINT" ? exitCodes.interrupted : exitCodes.success;
