// The watchdog is a script, run as `node watchdog.js <command> <args…>`. It makes sure that a long-lived program (a
// coding agent or an MCP server) and everything that it started end with the worker. The worker cannot see to that
// itself, because it may be killed with SIGKILL.
//
// The watchdog starts the program, forwards its own stdin to it, and lets it write straight to the worker's pipes. When
// that stdin closes, which the kernel does however the worker dies, it kills the program's whole process tree. On
// SIGTERM it closes the program's stdin first, and gives it a moment to exit. If the program exits by itself, the
// watchdog kills what it left behind, and exits with the same status.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { ProcessTree } from "./process-tree.js";

/** How long a program that is asked to exit has to do so. A coding agent writes its session to disk in this time. */
const EXIT_GRACE_MS = 2_000;
const SCAN_MS = 1_000;

const [command = "", ...args] = process.argv.slice(2);
// Windows has no process groups, and ends a process's children with it.
const posix = process.platform !== "win32";
const program = spawn(command, args, { stdio: ["pipe", "inherit", "inherit"], detached: posix, windowsHide: true });
const tree = posix && program.pid !== undefined ? new ProcessTree(program.pid) : undefined;

function finish(status: number): never {
  tree?.kill();
  process.exit(status);
}

function killProgram(): void {
  tree?.kill();
  program.kill("SIGKILL");
}

program.on("error", (error) => {
  console.error(error.message);
  finish(127);
});
program.on("exit", (status, signal) => finish(status ?? 128 + constants.signals[signal ?? "SIGKILL"]));
program.stdin.on("error", () => {});

// `pipe` would not do here. It would forward the end of the input, and if the program then exited first, its children
// could no longer be traced to it. Its back-pressure could also keep that end from being seen.
process.stdin.on("data", (chunk) => program.stdin.write(chunk));
process.stdin.on("close", killProgram).on("end", killProgram).on("error", killProgram);

for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) {
  process.on(signal, () => {
    tree?.scan();
    program.stdin.end();
    setTimeout(killProgram, EXIT_GRACE_MS);
  });
}
setInterval(() => tree?.scan(), SCAN_MS);
