import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";

const WATCHDOG = fileURLToPath(new URL("./watchdog.js", import.meta.url));

const TAIL_LENGTH = 64_000;

export interface ProgramCommand {
  program: string;
  args: readonly string[];
  cwd?: string;
  env: NodeJS.ProcessEnv;
}

/**
 * Starts a program under the watchdog, and returns the watchdog's process. That has a process group of its own, so a
 * Ctrl-C at the worker's terminal does not end the program while the worker drains.
 */
export const spawnWatched = ({ program, args, cwd, env }: ProgramCommand): ChildProcessWithoutNullStreams =>
  spawn(process.execPath, [WATCHDOG, program, ...args], { cwd, env, detached: process.platform !== "win32" });

/** Sets whether a child and its pipes keep this process from exiting. */
export function keepAlive(child: ChildProcess, keep: boolean): void {
  for (const handle of [child, ...(child.stdio.slice(0, 3) as Socket[])]) handle[keep ? "ref" : "unref"]();
}

/** Keeps the end of what a program writes to stderr. */
export class StderrTail {
  text = "";

  readonly append = (more: string): void => {
    this.text += more;
    // The word that was cut is dropped, since half a secret would not be masked.
    if (this.text.length > TAIL_LENGTH) this.text = this.text.slice(-TAIL_LENGTH).replace(/^\S*/, "");
  };
}
