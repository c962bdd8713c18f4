import { workflow } from "perdure";
import { mcpDriver } from "perdure/drivers";

export const files = mcpDriver({
  id: "files",
  server: { command: "mcp-server-filesystem", args: [{ env: "FILES_FOLDER" }] },
});

export const editor = workflow({ id: "editor" }).agent("edit", {
  adapter: "anthropic/claude-sonnet-4-5",
  prompt: "Fix the note.",
  tools: [{ mcp: files, approval: "on-mutate" }],
});
