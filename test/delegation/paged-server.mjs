// An MCP server that lists its tools two to a page, under names that no provider takes.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const tools = ["docs/search", "docs.search", "2fa", "look", "wipe"].map((name) => ({
  name,
  inputSchema: { type: "object" },
  annotations: name === "wipe" ? undefined : { readOnlyHint: true },
}));
const server = new Server({ name: "paged", version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
  const from = Number(params?.cursor ?? 0);
  return { tools: tools.slice(from, from + 2), nextCursor: from + 2 < tools.length ? String(from + 2) : undefined };
});
server.setRequestHandler(CallToolRequestSchema, ({ params }) => ({ content: [{ type: "text", text: params.name }] }));
await server.connect(new StdioServerTransport());
