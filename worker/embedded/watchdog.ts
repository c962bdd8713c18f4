import { spawn } from "node:child_process";

export interface WatchedProcess {
  pid: number | undefined;
  /** Settles when the process has ended, whatever ended it. */
  exited: Promise<void>;
  isRunning(): boolean;
  /** Returns the end of what the process has written to stderr. */
  stderrTail(): string;
  /** Kills it before returning; the promise waits until it is gone. */
  kill(): Promise<void>;
}

/** Starts a program that cannot outlive this process, even if this process is killed with SIGKILL. */
export function spawnWithWatchdog(program: string, args: string[]): WatchedProcess {
  // Windows ends a process's children with it. Elsewhere the program leads a group, in case it is a wrapper script.
  const posix = process.platform !== "win32";
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"], detached: posix, windowsHide: true });
  const group = posix && child.pid !== undefined ? -child.pid : undefined;

  // The watchdog is a shell that blocks on its stdin, then kills the group. The kernel closes that pipe however we die.
  const watchdog =
    group === undefined
      ? undefined
      : spawn("/bin/sh", ["-c", `read _; kill -9 ${group}`], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  watchdog?.on("error", () => {}); // A container image with no shell runs without a watchdog.

  let stderrTail = "";
  const append = (text: unknown): void => {
    stderrTail = `${stderrTail}${text}`.slice(-2000);
  };
  child.stderr.setEncoding("utf8").on("data", append);
  child.on("error", append);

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
    stderrTail: () => stderrTail.trim(),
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
