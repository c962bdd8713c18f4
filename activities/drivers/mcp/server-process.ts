import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { ReadBuffer, serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../../contracts/errors.js";
import { keepAlive, type ProgramCommand, StderrTail, spawnWatched } from "../../programs/child-process.js";

/**
 * An MCP transport over a program's standard streams. The SDK's own would keep an idle worker from exiting, and after a
 * worker was killed it would leave running any server that ignores the end of its input.
 */
export class ServerProcess implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: () => void;
  readonly stderr = new StderrTail();
  private child?: ChildProcessWithoutNullStreams;
  private readonly buffer = new ReadBuffer();

  constructor(private readonly command: ProgramCommand) {}

  async start(): Promise<void> {
    const child = spawnWatched(this.command);
    this.child = child;
    child.on("close", () => this.onclose?.());
    await once(child, "spawn");
    child.stdin.on("error", () => {});
    child.stdout.on("data", (chunk) => this.receive(chunk));
    child.stderr.setEncoding("utf8").on("data", this.stderr.append);
    // While a call is in flight, the timer of its deadline keeps the worker from exiting.
    keepAlive(child, false);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.child?.kill("SIGTERM");
  }

  private receive(chunk: Buffer): void {
    try {
      this.buffer.append(chunk);
    } catch (tooLarge) {
      // There is no telling which call the oversized reply was for, so the server is ended and all its calls fail.
      this.stderr.append(`\n${messageOf(tooLarge)}`);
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
