import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Client, createClient } from "perdure/client";
import { afterAll, expect } from "vitest";
import { eventually } from "../server/processes.js";
import { sharedServerAddress } from "../support/tagged.js";

export const root = join(import.meta.dirname, "../..");
export const main = join(root, "dist/cli/main.js");
export const workflowsFile = join(import.meta.dirname, "workflows.ts");

/** A task queue and a home for one test file, with a client. Call it at the top of the file. */
export function useQueue(name: string, namespace = "default") {
  const address = sharedServerAddress();
  const taskQueue = `${name}-${randomUUID().slice(0, 8)}`;
  const folder = mkdtempSync(join(tmpdir(), "perdure-test-"));
  const home = join(folder, "home");
  const env = {
    TEMPORAL_ADDRESS: address,
    TEMPORAL_NAMESPACE: namespace,
    PERDURE_TASK_QUEUE: taskQueue,
    PERDURE_HOME: home,
  };
  const client = createClient({ address, namespace, taskQueue, home });
  const kills: (() => Promise<unknown>)[] = [];
  afterAll(async () => {
    await Promise.all(kills.map((kill) => kill()));
    await client.close();
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });

  /** A real `perdure worker`, which is serving once this resolves. */
  async function startWorker() {
    const child = spawn(process.execPath, [main, "worker", workflowsFile], {
      cwd: folder,
      env: { ...process.env, ...env },
    });
    const output = { stderr: "" };
    child.stderr.on("data", (text) => (output.stderr += text));
    const exited = once(child, "close").then(([code]) => code);
    const kill = () => {
      child.kill("SIGKILL");
      return exited;
    };
    kills.push(kill);
    await eventually(() => expect(output.stderr.includes("Serving") || child.exitCode !== null).toBe(true));
    expect(output.stderr).toContain("Serving");
    return { child, output, exited, kill };
  }

  /** The `temporal` CLI, on this namespace. */
  async function temporal(...args: string[]) {
    const flags = ["--address", address, "--namespace", namespace];
    return (await promisify(execFile)(process.env.PERDURE_TEMPORAL_CLI!, [...args, ...flags])).stdout;
  }

  const file = () => join(folder, randomUUID());
  return { address, taskQueue, folder, home, env, client, startWorker, temporal, file };
}

/** Waits until a run has this many gates open, and gives them. */
export function gatesOf(client: Client, runId: string, count = 1) {
  return eventually(async () => {
    const { pending } = (await client.status(runId)).metadata;
    expect(pending).toHaveLength(count);
    return pending!;
  });
}

/** A loopback address that was ours a moment ago, and where nothing listens. */
export async function closedAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as { port: number };
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}
