import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { ReadBuffer, serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../../contracts/errors.js";
import { WARDEN } from "../../programs/locate-program.js";

const STDERR_KEPT = 64_000;

export interface Launch {
  program: string;
  args: string[];
  cwd?: string;
  env: Record<string, string>;
}

/**
 * The stdio transport. The SDK's own would keep an idle process from ending, and would leave a server that ignores
 * the end of its input running after a worker was killed.
 */
export class ServerProcess implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: () => void;
  stderr = "";
  private child?: ChildProcessWithoutNullStreams;
  private readonly buffer = new ReadBuffer();

  constructor(private readonly launch: Launch) {}

  async start(): Promise<void> {
    const { program, args, cwd, env } = this.launch;
    // In a group of its own, it outlives a Ctrl-C for as long as the worker drains.
    const detached = process.platform !== "win32";
    const child = spawn(process.execPath, [WARDEN, program, ...args], { cwd, env, detached });
    this.child = child;
    child.on("close", () => this.onclose?.());
    await once(child, "spawn");
    child.stdin.on("error", () => {});
    child.stdout.on("data", (chunk) => this.receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (text) => this.hear(text));
    // A call in flight has a deadline, whose timer holds the process.
    for (const handle of [child, ...(child.stdio.slice(0, 3) as Socket[])]) handle.unref();
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.child?.kill("SIGTERM");
  }

  private hear(text: string): void {
    this.stderr += text;
    if (this.stderr.length > STDERR_KEPT) this.stderr = this.stderr.slice(-STDERR_KEPT).replace(/^\S*/, "");
  }

  private receive(chunk: Buffer): void {
    try {
      this.buffer.append(chunk);
    } catch (tooLarge) {
      // Whose reply it was cannot be known, so every call must hear of it.
      this.hear(`\n${messageOf(tooLarge)}`);
      this.child?.stdin.destroy();
    }
    for (;;) {
      try {
        const message = this.buffer.readMessage();
        if (message === null) return;
        this.onmessage?.(message);
      } catch {
        // Some servers print a banner among their messages.
      }
    }
  }
}
