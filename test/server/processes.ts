import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { freePorts } from "../../dist/worker/embedded/ports.js";
import { programPath } from "../support/programs.js";

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "perdure-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/**
 * Has the embedded server of this home listen on ports of its own. With the default ones, another test's server could
 * take them while this one restarts, and this home's worker would reconnect to that server.
 */
export async function avoidDefaultPorts(home: string) {
  mkdirSync(join(home, "server"), { recursive: true });
  const ports = await freePorts({ grpc: [], ui: [] });
  writeFileSync(join(home, "server", "ports.json"), JSON.stringify({ version: 1, ...ports }));
}

/** The ids of the living processes whose command line holds `text`. */
export function processesNaming(text: string) {
  const lines = execFileSync(programPath("ps"), ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n");
  return lines.filter((line) => line.includes(text)).map((line) => Number.parseInt(line, 10));
}

/** Starts Node as the leader of a process group, as a shell would. It is killed when the test ends. */
export function startNode(args: string[], options: { env?: Record<string, string>; cwd?: string } = {}) {
  const child = spawn(process.execPath, args, {
    detached: true,
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
  });
  const output = { stdout: "", stderr: "" };
  child.stdout.on("data", (text) => (output.stdout += text));
  child.stderr.on("data", (text) => (output.stderr += text));
  const exited = once(child, "close").then(([code]) => code as number | null);
  const kill = () => (child.kill("SIGKILL") ? exited : undefined);
  onTestFinished(async () => void (await kill()));
  return { pid: child.pid!, stdin: child.stdin, output, exited, kill };
}

/** Starts the command line as a user would in `cwd`: with no address, so on the embedded server, unless `env` has one. */
export function startPerdure(args: string[], options: { cwd: string; env?: Record<string, string> }) {
  const command = startNode([join(import.meta.dirname, "../../dist/cli/main.js"), ...args], options);
  command.stdin.end();
  return command;
}

export async function runPerdure(...args: Parameters<typeof startPerdure>) {
  const { exited, output } = startPerdure(...args);
  return { code: await exited, ...output };
}
