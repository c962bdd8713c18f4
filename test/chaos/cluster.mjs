import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { findTemporal, startDevServer } from "../../dist/worker/embedded/index.js";
import { startLink } from "./link.mjs";

const SERVE = fileURLToPath(new URL("serve.mjs", import.meta.url));

/** What can be done to a worker. `pause` and `stall` return the function that ends the fault. */
function controlsOf(child, link) {
  function until(end) {
    worker.state = "impaired";
    return () => {
      end();
      worker.state = "sound";
    };
  }
  const worker = {
    pid: child.pid,
    state: "starting",
    kill() {
      worker.state = "killed";
      child.kill("SIGKILL");
    },
    pause() {
      child.kill("SIGSTOP");
      return until(() => child.kill("SIGCONT"));
    },
    stall() {
      link.stall();
      return until(link.resume);
    },
    resetLink: link.reset,
  };
  child.once("message", () => {
    if (worker.state === "starting") worker.state = "sound";
  });
  return worker;
}

/** A Temporal server on a database file, and workers that are replaced as they die. It signals no other process. */
export async function startCluster({ folder, built, storage, workers, env }) {
  const options = { binary: await findTemporal(), database: join(folder, "temporal.db") };
  let server = await startDevServer(options);
  const { address } = server;
  const port = Number(address.split(":")[1]);
  const [taskQueue, home] = ["chaos", join(folder, "home")];
  const output = openSync(join(folder, "workers.log"), "a");
  const living = new Set();
  const crashes = [];
  let stopping = false;

  async function keepWorker() {
    const link = await startLink(port);
    const given = {
      taskQueue,
      home,
      config: { storage },
      paths: [built],
      connection: { address: link.address },
      catchStrayErrors: true,
    };
    while (!stopping) {
      const child = spawn(process.execPath, [SERVE, JSON.stringify(given)], {
        cwd: folder,
        env: { ...process.env, ...env },
        stdio: ["ignore", output, output, "ipc"],
      });
      const worker = controlsOf(child, link);
      living.add(worker);
      const [code, signal] = await once(child, "exit");
      living.delete(worker);
      if (stopping || worker.state === "killed") continue;
      // One that starts while the server or the storage is away gives up, as it should.
      if (worker.state !== "starting" || signal) crashes.push(`worker ${child.pid} exited with ${signal ?? code}`);
      await sleep(250);
    }
    link.close();
  }
  const keepers = Array.from({ length: workers }, keepWorker);

  return {
    address,
    settings: { taskQueue, home, storage },
    crashes,
    /** The workers that are taking tasks, and are neither paused nor cut off. */
    sound: () => [...living].filter(({ state }) => state === "sound"),
    async killServer() {
      await server.stop();
      server = await startDevServer({ ...options, port });
      if (server.address !== address) throw new Error(`another program took ${address} while the server was down`);
    },
    async stop() {
      stopping = true;
      for (const worker of living) worker.kill();
      await Promise.all([...keepers, server.stop()]);
    },
  };
}
