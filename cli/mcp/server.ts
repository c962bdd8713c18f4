import type { Writable } from "node:stream";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { wellFormed } from "../../contracts/json.js";
import { perdureVersion } from "../../worker/version.js";
import { whenAborted } from "../interrupt.js";
import { workflowApprove, workflowCancel, workflowResume } from "./answer-tools.js";
import { workflowList, workflowStatus } from "./read-tools.js";
import { type McpRuntime, withRuntime } from "./runtime.js";
import { workflowRetry, workflowRun, workflowStart } from "./start-tools.js";

const instructions =
  "Perdure runs durable workflows. A run goes on in the background, and is kept when this server stops. Start one " +
  "with workflow_start or workflow_run, then call workflow_status with waitSeconds until it has ended. " +
  'Each reply\'s "next" says what to do.';

const tools = [workflowStart, workflowRun, workflowStatus, workflowList, workflowCancel, workflowResume, workflowRetry];

/**
 * Serves MCP on stdin and `stdout` until `stopped` aborts. A client times out its `initialize` request, so the server
 * connects before the workers start, and tool calls wait for them.
 */
export async function serveMcp(
  paths: string[],
  { allowApprove, stdout, stopped }: { allowApprove: boolean; stdout: Writable; stopped: AbortSignal },
): Promise<void> {
  let provide = (_: McpRuntime): void => {};
  const provided = new Promise<McpRuntime>((resolve) => {
    provide = resolve;
  });
  const server = new McpServer({ name: "perdure", version: perdureVersion }, { instructions });
  for (const { name, description, input, annotations, run } of allowApprove ? [...tools, workflowApprove] : tools) {
    server.registerTool(name, { description, inputSchema: input, annotations }, async (args, { signal }) => {
      const runtime = await provided;
      // A call that was given up while the workers started must not start a run that nobody knows of.
      signal.throwIfAborted();
      const text = JSON.stringify(await run(args, { ...runtime, allowApprove, signal }));
      return { content: [{ type: "text", text }], structuredContent: wellFormed(JSON.parse(text)) };
    });
  }
  await server.connect(new StdioServerTransport(process.stdin, stdout));
  await withRuntime(paths, (runtime) => {
    provide(runtime);
    return whenAborted(stopped);
  });
}
