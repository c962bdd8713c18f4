import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { main } from "../client/harness.js";

/** The official client, on a `perdure mcp` of its own. */
export async function connect(args: string[], { cwd, env }: { cwd: string; env: Record<string, string> }) {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [main, "mcp", ...args],
    cwd,
    env: { ...(process.env as Record<string, string>), ...env },
    stderr: "pipe",
  });
  let stderr = "";
  transport.stderr?.on("data", (text) => (stderr += text));
  const client = new Client({ name: "test", version: "1" });
  /** What the client could not read as MCP. */
  const noise: Error[] = [];
  client.onerror = (error) => noise.push(error);
  await client.connect(transport);

  /** Gives a tool's reply, or `{ refused }` with its error. */
  async function call(name: string, args: Record<string, unknown> = {}): Promise<any> {
    const reply: any = await client
      .callTool({ name, arguments: args }, undefined, { timeout: 85_000 })
      .catch((error) => Promise.reject(new Error(`${error.message}\n${stderr}`)));
    return reply.isError ? { refused: reply.content[0].text } : JSON.parse(reply.content[0].text);
  }
  const wait = (runId: string, more = {}) => call("workflow_status", { runId, waitSeconds: 50, ...more });
  return { client, call, wait, noise, pid: transport.pid as number };
}
