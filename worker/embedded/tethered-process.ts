import { spawn } from "node:child_process";

export interface TetheredProcess {
  pid: number | undefined;
  /** Settles when the process has ended, whatever ended it. */
  exited: Promise<void>;
  isRunning(): boolean;
  /** The end of what it has written to stderr. */
  lastWords(): string;
  /** Kills it before returning; the promise waits until it is gone. */
  kill(): Promise<void>;
}

/** Starts a program that cannot outlive this process, even if this process is killed with SIGKILL. */
export function spawnTethered(program: string, args: string[]): TetheredProcess {
  // Windows ends a process's children with it. Elsewhere the program leads a group, in case it is a wrapper script.
  const posix = process.platform !== "win32";
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"], detached: posix, windowsHide: true });
  const group = posix && child.pid !== undefined ? -child.pid : undefined;

  // The kernel closes our end of the shell's stdin however we die, and that ends its `read`.
  const watchdog =
    group === undefined
      ? undefined
      : spawn("/bin/sh", ["-c", `read _; kill -9 ${group}`], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  watchdog?.on("error", () => {}); // An image with no shell does without.

  let lastWords = "";
  const hear = (text: unknown): void => {
    lastWords = `${lastWords}${text}`.slice(-2000);
  };
  child.stderr.setEncoding("utf8").on("data", hear);
  child.on("error", hear);

  let running = true;
  const exited = new Promise<void>((resolve) => {
    child.on("close", () => {
      running = false;
      watchdog?.kill("SIGKILL");
      resolve();
    });
  });

  return {
    pid: child.pid,
    exited,
    isRunning: () => running,
    lastWords: () => lastWords.trim(),
    kill(): Promise<void> {
      try {
        if (running && child.pid !== undefined) process.kill(group ?? child.pid, "SIGKILL");
      } catch {
        // It ended by itself a moment ago.
      }
      return exited;
    },
  };
}
