import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { findTemporal, startDevServer } from "../../dist/worker/embedded/index.js";

const SERVE = fileURLToPath(new URL("serve.mjs", import.meta.url));

/** A Temporal server on a database file, and workers that are replaced as they die. It kills nothing else. */
export async function startCluster({ folder, built, workers, env }) {
  const options = { binary: await findTemporal(), database: join(folder, "temporal.db") };
  let server = await startDevServer(options);
  const { address } = server;
  const settings = { paths: [built], connection: { address }, taskQueue: "chaos", home: join(folder, "home") };
  const output = openSync(join(folder, "workers.log"), "a");
  const children = new Set();
  const serving = new Map();
  const crashes = [];
  let stopping = false;

  async function keepWorker() {
    while (!stopping) {
      const child = spawn(process.execPath, [SERVE, JSON.stringify(settings)], {
        cwd: folder,
        env: { ...process.env, ...env },
        stdio: ["ignore", output, output, "ipc"],
      });
      children.add(child);
      child.once("message", () => serving.set(child.pid, child));
      const [code, signal] = await once(child, "exit");
      children.delete(child);
      // One that starts while the server is down gives up, as it should.
      if (serving.delete(child.pid) && !child.killed) crashes.push(`worker ${child.pid} exited with ${signal ?? code}`);
      if (!child.killed) await sleep(250);
    }
  }
  const keepers = Array.from({ length: workers }, keepWorker);

  return {
    settings,
    crashes,
    /** The ids of the workers that are taking tasks. */
    serving: () => [...serving.keys()],
    killWorker(pid) {
      serving.get(pid).kill("SIGKILL");
      serving.delete(pid);
    },
    async killServer() {
      await server.stop();
      server = await startDevServer({ ...options, port: Number(address.split(":")[1]) });
      if (server.address !== address) throw new Error(`another program took ${address} while the server was down`);
    },
    async stop() {
      stopping = true;
      for (const child of children) child.kill("SIGKILL");
      await Promise.all([...keepers, server.stop()]);
    },
  };
}
