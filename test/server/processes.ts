import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "perdure-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** The ids of the living processes whose command line holds `text`. */
export function processesNaming(text: string) {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n");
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
