import { type ChildProcess, spawn } from "node:child_process";

/** Windows ends a process's children with it. Elsewhere the program leads a group, in case it is a wrapper script. */
const posix = process.platform !== "win32";

/** Starts a shell that blocks on its stdin, then kills the group. The kernel closes that pipe however we die. */
function startWatchdog(group: number): ChildProcess {
  const script = `read _; kill -9 -${group}`;
  const shell = spawn("/bin/sh", ["-c", script], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  return shell.on("error", () => {}); // A container image with no shell runs without a watchdog.
}

/** A program that cannot outlive this process, even if this process is killed with SIGKILL. */
export class WatchedProcess {
  readonly pid: number | undefined;
  /** Settles when the process has ended, whatever ended it. */
  readonly exited: Promise<void>;
  isRunning = true;
  /** The end of what the process has written to stderr. */
  stderrTail = "";

  constructor(program: string, args: string[]) {
    const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"], detached: posix, windowsHide: true });
    this.pid = child.pid;
    const watchdog = posix && child.pid !== undefined ? startWatchdog(child.pid) : undefined;
    const append = (text: unknown): void => {
      this.stderrTail = `${this.stderrTail}${text}`.slice(-2000);
    };
    child.stderr.setEncoding("utf8").on("data", append);
    child.on("error", append);
    this.exited = new Promise((resolve) => {
      child.on("close", () => {
        this.isRunning = false;
        watchdog?.kill("SIGKILL");
        resolve();
      });
    });
  }

  /** Kills the process before returning. The promise waits until it is gone. */
  kill(): Promise<void> {
    try {
      if (this.isRunning && this.pid !== undefined) process.kill(posix ? -this.pid : this.pid, "SIGKILL");
    } catch {
      // It ended by itself a moment ago.
    }
    return this.exited;
  }
}
