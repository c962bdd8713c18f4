import { existsSync } from "node:fs";
import { Writable } from "node:stream";
import type { Command } from "commander";
import { UsageError } from "../exit.js";
import { exitCodeOfStop, interruption } from "../interrupt.js";
import { reserveStdout } from "../print.js";

export default function mcp(command: Command): void {
  command
    .summary("let another agent start and follow runs, over MCP")
    .description("Speak MCP on stdin and stdout, with a server and workers that last until stdin closes.")
    .argument("[paths...]", "files or folders whose workflows to serve as well")
    .option("--allow-approve", "add the tool workflow_approve, with which the agent can pass any approval gate")
    .action(action);
}

async function action(paths: string[], { allowApprove = false }: { allowApprove?: boolean }): Promise<void> {
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined) throw new UsageError(`${JSON.stringify(missing)} does not exist`);
  // Only the MCP transport writes to the real stdout.
  const write = process.stdout.write.bind(process.stdout);
  const stdout = new Writable({ write: (chunk, _, done) => void write(chunk, () => done()) });
  reserveStdout();

  const interrupted = interruption();
  const left = new AbortController();
  for (const event of ["end", "close"]) process.stdin.on(event, () => left.abort());
  const stopped = AbortSignal.any([interrupted, left.signal]);

  const { serveMcp } = await import("../mcp/server.js");
  try {
    await serveMcp(paths, { allowApprove, stdout, stopped });
  } catch (error) {
    // The workers also handle the signal, and may stop first.
    if (!interrupted.aborted) throw error;
  }
  process.exitCode = exitCodeOfStop(interrupted);
}
