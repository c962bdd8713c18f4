// An MCP server that shows what a driver does. Run as a program, it speaks on stdio and outlives the end of its input.
import { fileURLToPath } from "node:url";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

export function countingServer() {
  const server = new McpServer({ name: "counting", version: "1" });
  const say = (text) => ({ content: [{ type: "text", text: String(text) }] });
  server.registerTool("pid", {}, () => say(process.pid));
  server.registerTool("key", {}, ({ _meta }) => say(`${_meta["perdure/idempotencyKey"]} ${process.env.LOGIN}`));
  server.registerTool("crash", {}, () => {
    console.error("out of cheese");
    process.exit(1);
  });
  server.registerTool("echo", { inputSchema: { text: z.string() } }, ({ text }) => say(text));
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  console.log("a banner");
  await countingServer().connect(new StdioServerTransport());
  setInterval(() => {}, 1_000);
}
