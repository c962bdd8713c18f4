// A program: `node warden.js <command> <args…>`. It stands between a worker and a coding agent, and ends all of the
// agent's processes when its standard input closes, which the kernel sees to however the worker dies.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { ProcessTree } from "./process-tree.js";

/** How long an agent that is asked to leave has to write its session to disk. */
const LEAVE_MS = 2_000;
const SURVEY_MS = 1_000;

const [command = "", ...args] = process.argv.slice(2);
// Windows has no groups, and ends a process's children with it.
const posix = process.platform !== "win32";
const agent = spawn(command, args, { stdio: ["pipe", "inherit", "inherit"], detached: posix, windowsHide: true });
const tree = posix && agent.pid !== undefined ? new ProcessTree(agent.pid) : undefined;

function finish(status: number): never {
  tree?.kill();
  process.exit(status);
}

function killAgent(): void {
  tree?.kill();
  agent.kill("SIGKILL");
}

agent.on("error", (error) => {
  console.error(error.message);
  finish(127);
});
agent.on("exit", (status, signal) => finish(status ?? 128 + constants.signals[signal ?? "SIGKILL"]));
agent.stdin.on("error", () => {});

// The agent is not shown the end of its input: if it left first, its children could no longer be traced to it. Nor
// is there back-pressure, behind which that end would go unseen.
process.stdin.on("data", (chunk) => agent.stdin.write(chunk));
process.stdin.on("close", killAgent).on("end", killAgent).on("error", killAgent);

for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) {
  process.on(signal, () => {
    tree?.survey();
    agent.stdin.end();
    setTimeout(killAgent, LEAVE_MS);
  });
}
setInterval(() => tree?.survey(), SURVEY_MS);
