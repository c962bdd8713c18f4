import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

/** Starts a worker in a process of its own, which dies with this one. Resolves once it serves `paths`. */
export async function startWorkerProcess(
  { address, taskQueue, home }: { address: string; taskQueue: string; home: string },
  paths: string | string[],
  {
    env = {},
    cwd = fileURLToPath(new URL(".", import.meta.url)),
    options = {},
    node = process.execPath,
    program = fileURLToPath(new URL("./serve.mjs", import.meta.url)),
  } = {},
) {
  const settings = JSON.stringify({ paths: [paths].flat(), connection: { address }, taskQueue, home, ...options });
  const child = spawn(node, [program, settings], {
    cwd,
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream?.on("data", (chunk) => {
      output += chunk;
    });
  }
  const exited = once(child, "exit");
  await Promise.race([
    once(child, "message"),
    exited.then(() => Promise.reject(new Error(`the worker exited:\n${output}`))),
  ]);
  return {
    pid: child.pid as number,
    exited,
    output: () => output,
    async kill(signal: NodeJS.Signals = "SIGKILL") {
      child.kill(signal);
      await exited;
    },
  };
}
