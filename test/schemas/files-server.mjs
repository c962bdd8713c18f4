// An MCP server whose one tool answers with the content blocks that it is given.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "files", version: "1" });
server.registerTool("show", { inputSchema: { content: z.array(z.any()) } }, ({ content }) => ({ content }));
await server.connect(new StdioServerTransport());
