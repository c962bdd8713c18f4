import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { ListToolsResultSchema, type Tool } from "@modelcontextprotocol/sdk/types.js";
import type { ListedTool } from "../../../contracts/agents/listed-tools.js";
import { asJson } from "../../../contracts/json-schema/describe.js";

/** Returns the tools on every page of a server's list. It stops at a page that it has seen, so that a circle ends. */
export async function toolsOf(client: Client, signal: AbortSignal, timeout?: number): Promise<Tool[]> {
  const tools = new Map<string, Tool>();
  const asked = new Set<string | undefined>();
  for (let cursor: string | undefined; !asked.has(cursor); ) {
    asked.add(cursor);
    // The SDK never takes its listener off a signal, so each request gets one of its own.
    const options = { signal: AbortSignal.any([signal]), timeout };
    // `client.listTools` would have the connection check later calls' outputs, on this worker alone.
    const page = await client.request({ method: "tools/list", params: { cursor } }, ListToolsResultSchema, options);
    for (const tool of page.tools) tools.set(tool.name, tool);
    cursor = page.nextCursor || undefined;
  }
  return [...tools.values()];
}

/** A tool that must be run as one of MCP's tasks cannot be called plainly. */
export const isCallable = ({ execution }: Tool): boolean => execution?.taskSupport !== "required";

export function describeListed({ name, title, description, inputSchema, annotations = {} }: Tool): ListedTool {
  const readOnly = annotations.readOnlyHint === true;
  return {
    name,
    description: description ?? title ?? annotations.title ?? "",
    schema: asJson(inputSchema),
    readOnly,
    idempotent: readOnly || annotations.idempotentHint === true,
  };
}
